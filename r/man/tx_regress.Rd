\name{tx_regress}
\alias{tx_regress}
\title{Regress, Correcting for a Measure's Error}
\description{
  A regression with robust errors. If a random sample of the rows has human codes and all rows have a
  measure's score, the estimate uses both, and stays valid however poor the measure is.
}
\usage{tx_regress(formula, data, ...)}
\arguments{
  \item{formula}{A formula or a string: \code{outcome ~ regressors | fixed effects}. A factor's first level
    is its reference. Python reads the formula, so it cannot use R's objects or functions.}
  \item{data}{A data frame.}
  \item{...}{\code{predicted} maps each column of human codes, \code{NA} where not coded, to its column of
    scores or to a measure, which then needs \code{text}. \code{probability} names the column of each row's
    chance of being coded. Also \code{family} (\code{"linear"}, \code{"logit"} or \code{"poisson"}),
    \code{cluster}, \code{weights}, \code{time} and \code{lags}.}
}
\value{
  A \link[=tx_report]{result}, whose \code{table} has the columns \code{term}, \code{estimate}, \code{std_error},
  \code{low}, \code{high} and \code{p_value}. Intervals are 95\%.
}
\examples{
survey <- tx_example()
survey$sentiment <- tx_sentiment(survey$answer)$sentiment
survey$complaint[-sample(nrow(survey), 300)] <- NA
tx_regress(complaint ~ arm, survey, predicted = c(complaint = "sentiment"))
}
