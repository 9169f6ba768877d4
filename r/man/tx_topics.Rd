\name{tx_topics}
\alias{tx_topics}
\title{Find Topics}
\description{Fits a topic model, and compares the topics' shares between groups and over time.}
\usage{tx_topics(data, text, k = NULL, ..., model = "LDA", settings = list())}
\arguments{
  \item{data}{A data frame.}
  \item{text}{The name of the column of texts.}
  \item{k}{The number of topics, or several to choose among. With \code{NULL}, a search chooses.}
  \item{...}{Names of columns: \code{by}, \code{time}, \code{cluster} and \code{outcome}. Also \code{period}.}
  \item{model}{\code{"LDA"}, \code{"STM"}, \code{"SupervisedLDA"}, \code{"SentenceLDA"}, or a fitted model.}
  \item{settings}{The model's settings, such as \code{list(seed = 1, prevalence = ~ party)}.}
}
\value{
  A \link[=tx_report]{result}, whose \code{table} has a row for each topic. \code{shares} is the data with each
  text's shares, and \code{model} is the fit, for \code{\link{tx_score}} and \code{\link{tx_save}}.
}
\examples{
found <- tx_topics(tx_example(), "answer", k = 4, by = "branch")
found$table
tx_score(found$model, "The coffee was cold.")
}
