"""The works that a methods paragraph can cite, by their author-year citation."""

REFERENCES = {
    "Asuncion et al. 2009": (
        "Asuncion, A., Welling, M., Smyth, P. and Teh, Y. W. (2009). On smoothing and inference for topic models. "
        "Proceedings of UAI."
    ),
    "Bell and McCaffrey 2002": (
        "Bell, R. M. and McCaffrey, D. F. (2002). Bias reduction in standard errors for linear regression with "
        "multi-stage samples. Survey Methodology 28(2), 169–181."
    ),
    "Benjamini and Hochberg 1995": (
        "Benjamini, Y. and Hochberg, Y. (1995). Controlling the false discovery rate: a practical and powerful "
        "approach to multiple testing. Journal of the Royal Statistical Society B 57(1), 289–300."
    ),
    "Blei and Lafferty 2006": (
        "Blei, D. M. and Lafferty, J. D. (2006). Dynamic topic models. Proceedings of ICML, 113–120."
    ),
    "Blei and Lafferty 2007": (
        "Blei, D. M. and Lafferty, J. D. (2007). A correlated topic model of Science. Annals of Applied Statistics "
        "1(1), 17–35."
    ),
    "Blei et al. 2003": (
        "Blei, D. M., Ng, A. Y. and Jordan, M. I. (2003). Latent Dirichlet allocation. Journal of Machine Learning "
        "Research 3, 993–1022."
    ),
    "Bouma 2009": (
        "Bouma, G. (2009). Normalized (pointwise) mutual information in collocation extraction. Proceedings of GSCL, "
        "31–40."
    ),
    "Deerwester et al. 1990": (
        "Deerwester, S., Dumais, S. T., Furnas, G. W., Landauer, T. K. and Harshman, R. (1990). Indexing by latent "
        "semantic analysis. Journal of the American Society for Information Science 41(6), 391–407."
    ),
    "Griffiths and Steyvers 2004": (
        "Griffiths, T. L. and Steyvers, M. (2004). Finding scientific topics. Proceedings of the National Academy of "
        "Sciences 101(suppl. 1), 5228–5235."
    ),
    "Hoffman et al. 2010": (
        "Hoffman, M. D., Blei, D. M. and Bach, F. (2010). Online learning for latent Dirichlet allocation. Advances "
        "in Neural Information Processing Systems 23, 856–864."
    ),
    "Hofmann 1999": "Hofmann, T. (1999). Probabilistic latent semantic indexing. Proceedings of SIGIR, 50–57.",
    "Holm 1979": (
        "Holm, S. (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics "
        "6(2), 65–70."
    ),
    "Korn and Graubard 1998": (
        "Korn, E. L. and Graubard, B. I. (1998). Confidence intervals for proportions with small expected number of "
        "positive counts estimated from survey data. Survey Methodology 24(2), 193–201."
    ),
    "Mimno and McCallum 2008": (
        "Mimno, D. and McCallum, A. (2008). Topic models conditioned on arbitrary features with Dirichlet-multinomial "
        "regression. Proceedings of UAI, 411–418."
    ),
    "Monroe et al. 2008": (
        "Monroe, B. L., Colaresi, M. P. and Quinn, K. M. (2008). Fightin' words: lexical feature selection and "
        "evaluation for identifying the content of political conflict. Political Analysis 16(4), 372–403."
    ),
    "Roberts et al. 2014": (
        "Roberts, M. E., Stewart, B. M., Tingley, D., Lucas, C., Leder-Luis, J., Gadarian, S. K., Albertson, B. and "
        "Rand, D. G. (2014). Structural topic models for open-ended survey responses. American Journal of Political "
        "Science 58(4), 1064–1082."
    ),
    "Teh et al. 2006": (
        "Teh, Y. W., Jordan, M. I., Beal, M. J. and Blei, D. M. (2006). Hierarchical Dirichlet processes. Journal of "
        "the American Statistical Association 101(476), 1566–1581."
    ),
    "Wallach et al. 2009": (
        "Wallach, H. M., Murray, I., Salakhutdinov, R. and Mimno, D. (2009). Evaluation methods for topic models. "
        "Proceedings of ICML, 1105–1112."
    ),
}
