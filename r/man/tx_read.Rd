\name{tx_read}
\alias{tx_read}
\alias{tx_example}
\title{Read a Table}
\description{
  \code{tx_read} reads CSV, Excel, Parquet, JSON, Stata, SPSS and plain text, and the exports of survey tools.
  \code{tx_example} gives a synthetic survey of 1,200 answers, which a program wrote.
}
\usage{
tx_read(path, ...)
tx_example()
}
\arguments{
  \item{path}{A file.}
  \item{...}{What the file leaves open: \code{sheet}, \code{header}, \code{separator}, \code{decimal},
    \code{dates}, \code{encoding} and \code{labels}.}
}
\value{A data frame. Whole numbers too long for a double come as strings.}
\examples{
str(tx_example())
}
