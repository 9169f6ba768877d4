\name{tx_score}
\alias{tx_score}
\alias{tx_sentiment}
\alias{tx_emotions}
\alias{tx_dictionary}
\alias{tx_load}
\alias{tx_save}
\title{Measure Texts}
\description{
  Sentiment (VADER's compound score), the intensities of Plutchik's eight emotions, a dictionary's
  categories, or the scores of any saved measure, such as a classifier or a topic model.
}
\usage{
tx_sentiment(texts, ...)
tx_emotions(texts, ...)
tx_dictionary(texts, entries, ...)
tx_score(measure, texts)
tx_load(path)
tx_save(measure, path)
}
\arguments{
  \item{texts}{A character vector or a factor.}
  \item{entries}{A dictionary file, or a named list with the words of each category. A named numeric vector
    gives weights. In a word, \code{*} stands for any characters.}
  \item{measure}{What \code{tx_load} returns, or the \code{model} of \code{\link{tx_topics}}.
    \code{tx_score} also takes the path of a saved measure.}
  \item{path}{A file that holds a saved measure.}
  \item{...}{Settings of the Python class, such as \code{vad = TRUE} or \code{dyads = TRUE} for emotions,
    and \code{score = "count"} or \code{negation = "flip"} for a dictionary.}
}
\value{
  A data frame with a row for each text, in order. A missing or blank text gets \code{NA}, never zero.
  \code{tx_load} returns the measure, and \code{tx_save} its path.
}
\examples{
texts <- c("I love it!", NA, "The interest rates are awful.")
tx_sentiment(texts)
tx_emotions(texts, vad = TRUE)
tx_dictionary(texts, list(money = c("interest rate*", "cash")), score = "count")
}
