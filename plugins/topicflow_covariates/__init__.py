"""Topic models with document covariates (DMR, STM and DTM), and the design matrices of R-style formulas."""

import topicflow as tf
from topicflow_covariates.formulas.design import Design, DesignMatrix, fit_design
from topicflow_covariates.model import CovariateModel
from topicflow_covariates.stages import train_dmr, train_dtm, train_stm
lazy from topicflow_covariates.formulas.columns import convert_to_times, read_column

__all__ = ["CovariateModel", "Design", "DesignMatrix", "convert_to_times", "fit_design", "read_column"]


@tf.hookimpl
def topicflow_stages() -> list[tf.Stage]:
    return [train_dmr, train_stm, train_dtm]
