\name{tx_experiment}
\alias{tx_experiment}
\title{Text Outcomes of a Randomized Experiment}
\description{Tests whether the arms wrote different things, describes how, and estimates effects on measures.}
\usage{tx_experiment(data, text, arm, ..., plan = list())}
\arguments{
  \item{data}{A data frame.}
  \item{text}{The name of the column of texts, or several names.}
  \item{arm}{The name of the column of the arm that each unit was assigned to.}
  \item{...}{The design: the columns \code{unit}, \code{subgroup}, \code{cluster} and \code{block}; the
    \code{control} arm; a \code{seed}; and \code{vectors}. Those are by default a sentence encoder's, which is
    downloaded once, or else \code{"tfidf"} or a matrix with a row for each row of the data.}
  \item{plan}{Options of the steps, such as \code{list(treatment_words = c("ai", "chatbot"))}.}
}
\value{A \link[=tx_report]{result}. Its \code{p_value} is that of the test that the arms wrote the same things.}
\examples{
found <- tx_experiment(tx_example()[1:300, ], "answer", "arm", vectors = "tfidf", plan = list(splits = 10))
found$p_value
names(found$tables)
}
