tx_score <- function(measure, texts) {
  if (is.character(measure)) measure <- tx_load(measure)
  scores <- call_python(python("textimate.core.contract")$scores_of, measure, as_checked(texts))
  as_data_frame(scores)
}

tx_sentiment <- function(texts, ...) tx_score(call_python(python()$Sentiment, ...), texts)

tx_emotions <- function(texts, ...) tx_score(call_python(python()$Emotions, ...), texts)

tx_dictionary <- function(texts, entries, ...) {
  dictionary <- if (is.list(entries)) {
    call_python(python()$Dictionary, lapply(entries, as.list), ...)
  } else {
    call_python(python()$Dictionary$from_file, entries, ...)
  }
  tx_score(call_python(dictionary$fit, as_texts(texts)), texts)
}

tx_load <- function(path) call_python(python()$load, path)

tx_save <- function(measure, path) {
  call_python(measure$save, path)
  invisible(path)
}

tx_read <- function(path, ...) as_data_frame(call_python(python()$read, path, ...))

tx_example <- function() as_data_frame(python()$example())

as_checked <- function(texts) call_python(python("textimate.core.frames")$as_texts, as_texts(texts))
