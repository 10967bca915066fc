"""The semiparametric model L = B·X + S + e: parameters X beside a smooth signal S of unknown form."""

from stillmark.estimation.batch.semiparametric.choosing import CRITERIA
from stillmark.estimation.batch.semiparametric.fit import semiparametric_fit
from stillmark.estimation.batch.semiparametric.kernel import kernel_fit, two_stage_fit
from stillmark.estimation.batch.semiparametric.nonlinear import nonlinear_fit
from stillmark.estimation.batch.semiparametric.penalties import PENALTIES
from stillmark.estimation.batch.semiparametric.result import SemiparametricFit

__all__ = [
    "CRITERIA",
    "PENALTIES",
    "SemiparametricFit",
    "kernel_fit",
    "nonlinear_fit",
    "semiparametric_fit",
    "two_stage_fit",
]
