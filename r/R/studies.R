tx_topics <- function(data, text, k = NULL, ..., model = "LDA", settings = list()) {
  if (is.character(model)) {
    kind <- match.arg(model, c("LDA", "STM", "SupervisedLDA", "SentenceLDA"))
    model <- do.call(call_python, c(list(reticulate::py_get_attr(python(), kind)), settings))
  }
  study <- call_python(python()$topics, as_polars(data), text = text, k = k, model = model, ...)
  as_result(study, shares = as_data_frame(study$shares), model = study$model)
}

tx_regress <- function(formula, data, ...) {
  as_result(call_python(python()$regress, formula, as_polars(data), ...))
}

tx_experiment <- function(data, text, arm, ..., plan = list()) {
  study <- call_python(python()$Experiment, as_polars(data), text, arm, ...)
  findings <- do.call(call_python, c(list(study$run), plan))
  detection <- findings$detection
  p_value <- if (inherits(detection, "python.builtin.NoneType")) NA_real_ else py_to_r(detection$p_value)
  as_result(findings, p_value = p_value)
}

tx_report <- function(result, out) {
  invisible(reticulate::py_str(call_python(python()$write_report, result$python, out)))
}

as_result <- function(result, ...) {
  found <- result$tables
  captions <- as.character(py_to_r(python("builtins")$list(found)))
  tables <- sapply(captions, function(caption) as_data_frame(found$get(caption)), simplify = FALSE)
  parts <- list(table = as_data_frame(result$table), tables = tables, ...)
  structure(c(parts, list(text = reticulate::py_repr(result), python = result)), class = "textimate_result")
}

print.textimate_result <- function(x, ...) {
  writeLines(x$text)
  invisible(x)
}

as.data.frame.textimate_result <- function(x, ...) x$table
