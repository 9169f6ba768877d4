# Calling Python: its errors become R's errors, and its notices R's warnings.

python <- function(module = "textimate") {
  if (!reticulate::py_module_available("textimate")) {
    stop(
      "This Python has no textimate. Restart R, and before anything else name the environment that has: ",
      "reticulate::use_virtualenv(\"path/to/.venv\")",
      call. = FALSE
    )
  }
  reticulate::import(module, convert = FALSE)
}

# R writes whole numbers as doubles, and dictionaries as named vectors.
as_argument <- function(x) {
  if (inherits(x, "python.builtin.object") || is.null(x) || is.matrix(x)) return(x)
  if (is.data.frame(x)) return(as_polars(x))
  if (inherits(x, "formula")) return(deparse1(x))
  if (is.factor(x)) x <- as.character(x)
  if (is.list(x) || length(x) != 1 || !is.null(names(x))) return(lapply(as.list(x), as_argument))
  if (is.double(x) && isTRUE(x == round(x) && abs(x) <= .Machine$integer.max)) as.integer(x) else x
}

call_python <- function(callable, ...) {
  arguments <- lapply(list(...), as_argument)
  listening <- python("textimate.core.notices")$collected_notices()
  notices <- listening$`__enter__`()
  on.exit({
    listening$`__exit__`(NULL, NULL, NULL)
    for (notice in py_to_r(notices)) warning(notice, call. = FALSE)
  })
  tryCatch(do.call(callable, arguments), textimate.core.errors.TextimateError = function(error) {
    message <- sub("^[A-Za-z.]+: (.*?)(\nRun .*)?$", "\\1", conditionMessage(error))
    stop(errorCondition(message, class = "textimate_error"))
  })
}
