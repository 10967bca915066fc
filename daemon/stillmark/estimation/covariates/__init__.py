"""The semiparametric model in streaming form: reading = regressors·β + smooth drift + noise."""
