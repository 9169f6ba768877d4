\name{tx_report}
\alias{tx_report}
\alias{print.textimate_result}
\alias{as.data.frame.textimate_result}
\title{Results and Their Reports}
\description{
  A result is a list. \code{table} is its main data frame, \code{tables} holds every table by caption, and
  \code{python} is the Python object, which lasts as long as the session. It prints its findings in words.
}
\usage{
tx_report(result, out)
\method{print}{textimate_result}(x, ...)
\method{as.data.frame}{textimate_result}(x, ...)
}
\arguments{
  \item{result, x}{What \code{\link{tx_topics}}, \code{\link{tx_regress}} or \code{\link{tx_experiment}} returned.}
  \item{out}{The folder for \file{report.html}, \file{results.json} and the tables.}
  \item{...}{Not used.}
}
\value{\code{tx_report} returns the path of the page, invisibly.}
\examples{
fit <- tx_regress(stars ~ arm | branch, tx_example())
as.data.frame(fit)
tx_report(fit, tempfile())
}
