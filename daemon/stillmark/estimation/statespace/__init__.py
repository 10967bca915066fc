"""The linear Gaussian state-space model: one Kalman recursion, and the components that models are made of."""
