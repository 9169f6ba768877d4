# Columns cross one at a time, straight to and from polars, so that NA stays missing in every type.

as_series <- function(x, name = "") {
  pl <- python("polars")
  series <- function(values, dtype) {
    values <- as.list(values)
    values[is.na(x)] <- list(NULL)
    pl$Series(enc2utf8(name), unname(values), dtype = dtype)
  }
  strings <- function() series(enc2utf8(as.character(x)), pl$String)
  if (is.factor(x)) {
    strings()$cast(pl$Enum(as.list(enc2utf8(levels(x)[!is.na(levels(x))]))))
  } else if (inherits(x, "Date")) {
    series(as.integer(floor(unclass(x))), pl$Int32)$cast(pl$Date)
  } else if (inherits(x, "POSIXct")) {
    # With no zone of its own, a time is taken as the clock shows it, so that its day stays the same.
    zone <- attr(x, "tzone")[1]
    has_zone <- !is.null(zone) && nzchar(zone)
    seconds <- as.double(if (has_zone) x else as.POSIXct(as.POSIXlt(x), tz = "UTC"))
    series(round(seconds * 1e6), pl$Float64)$cast(pl$Int64)$cast(pl$Datetime("us", if (has_zone) zone))
  } else if (inherits(x, "integer64")) {
    strings()$cast(pl$Int64)
  } else {
    switch(typeof(x),
      logical = series(as.logical(x), pl$Boolean),
      integer = series(as.integer(x), pl$Int64),
      double = series(as.double(x), pl$Float64),
      strings()
    )
  }
}

as_polars <- function(data) {
  if (!is.data.frame(data)) stop("Expected a data frame, but got a ", class(data)[1], ".", call. = FALSE)
  flat <- Filter(function(x) is.atomic(x) && NCOL(x) == 1, as.list(data))
  python("polars")$DataFrame(unname(Map(as_series, flat, names(flat))))
}

as_texts <- function(texts) {
  if (!(is.character(texts) || is.factor(texts) || (is.logical(texts) && all(is.na(texts))))) {
    stop("Expected a vector of texts, such as data$answer, but got a ", class(texts)[1], ".", call. = FALSE)
  }
  as_series(as.character(texts))
}

as_vector <- function(series) {
  pl <- python("polars")
  values <- function(series, convert) {
    items <- as.list(py_to_r(series$to_list()))
    items[lengths(items) == 0] <- NA
    convert(unlist(items))
  }
  numbers <- function(series) values(series$cast(pl$Float64), as.double)
  strings <- function() values(series$cast(pl$String), as.character)
  dtype <- series$dtype
  kind <- py_to_r(dtype$base_type()$`__name__`)
  if (py_to_r(dtype$is_integer())) {
    whole <- numbers(series)
    largest <- max(0, abs(whole), na.rm = TRUE)
    # Long ids would lose digits in a double.
    return(if (largest <= .Machine$integer.max) as.integer(whole) else if (largest < 2^53) whole else strings())
  }
  if (py_to_r(dtype$is_numeric())) return(numbers(series))
  if (py_to_r(dtype$is_nested())) return(I(as.list(py_to_r(series$to_list()))))
  switch(kind,
    Boolean = values(series, as.logical),
    Enum = factor(strings(), levels = as_vector(dtype$categories)),
    Date = .Date(numbers(series$to_physical())),
    Datetime = .POSIXct(numbers(series$dt$epoch("us")) / 1e6, tz = c(py_to_r(dtype$time_zone), "UTC")[1]),
    strings()
  )
}

as_data_frame <- function(frame) {
  names <- as.character(py_to_r(frame$columns))
  columns <- sapply(names, function(name) as_vector(frame$get_column(name)), simplify = FALSE)
  list2DF(columns, nrow = py_to_r(frame$height))
}
