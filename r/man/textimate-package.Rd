\name{textimate-package}
\alias{textimate-package}
\alias{textimate}
\docType{package}
\title{From Text to an Estimate You Can Defend}
\description{
  Calls the Python package textimate, with data frames in and out. Every number comes from Python.
}
\details{
  Install the Python package first. Before the first call in an R session, name its environment with
  \code{reticulate::use_virtualenv("path/to/.venv")}, or set \env{RETICULATE_PYTHON}.

  \code{NA}, factor levels, dates and times are kept both ways. List and matrix columns are not sent.
  Python's notices become warnings. An error that you can mend has the class \code{"textimate_error"}.
  Further arguments are those of the Python function: a named vector or list becomes a dictionary.
}
\seealso{
  \code{\link{tx_score}} for measures; \code{\link{tx_topics}}, \code{\link{tx_regress}} and
  \code{\link{tx_experiment}} for studies; \code{\link{tx_read}} for files.
}
