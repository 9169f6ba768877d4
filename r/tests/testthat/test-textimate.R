test_that("every type crosses to Python and back, with NA, in frames of any height", {
  data <- data.frame(
    `a text` = c("caf\u00e9 \U0001F600", NA, "NA", ""),
    arm = factor(c("b", "a", NA, "b"), levels = c("b", "unused", "a")),
    whole = c(1L, NA, -3L, .Machine$integer.max),
    real = c(0.1, 1 / 3, NA, -Inf),
    flag = c(TRUE, NA, FALSE, TRUE),
    day = as.Date(c("1969-12-31", "2024-02-29", NA, "2024-03-01")),
    time = as.POSIXct(c("2024-03-01 23:30:00", NA, NA, "2024-07-01 00:15:00"), tz = "America/New_York"),
    check.names = FALSE
  )
  for (rows in list(1:4, 2, integer())) {
    part <- data[rows, ]
    rownames(part) <- NULL
    expect_identical(as_data_frame(as_polars(part)), part)
  }
})

test_that("a missing text gets NA, and one text gets one row", {
  # The score of "good" in VADER's own package.
  expect_equal(tx_sentiment(factor(c(NA, "good", " ")))$sentiment, c(NA, 0.4404, NA), tolerance = 1e-4)
  expect_identical(nrow(tx_sentiment("good")), 1L)
  expect_identical(tx_sentiment(NA)$sentiment, NA_real_)
})

test_that("a dictionary takes single words and weights", {
  entries <- list(money = "interest rate*", mood = c(good = 2, bad = -0.5))
  scores <- tx_dictionary(c("Good interest rates, bad fees", NA), entries, score = "sum")
  expect_equal(scores[c("money", "mood")], data.frame(money = c(1, NA), mood = c(1.5, NA)))
})

test_that("a regression matches lm, with a factor's first level as the reference", {
  data <- data.frame(y = c(1, 4, 2, 8, NA, 7, 3, 9), x = 1:8, g = factor(rep(c("z", "a"), 4), c("z", "a")))
  fit <- suppressWarnings(tx_regress(y ~ g + x, data))
  expect_equal(as.data.frame(fit)$estimate, unname(coef(lm(y ~ g + x, data))))
  expect_output(print(fit), "g[T.a]", fixed = TRUE)
})

test_that("notices become warnings, and errors keep their plain words", {
  expect_warning(tx_sentiment("Das ist nicht gut und ich bin mit dem Essen nicht zufrieden"), "not in English")
  expect_error(
    tx_regress(y ~ x, data.frame(y = 1:5, x = 5:1), cluster = "yy"),
    "^No column \"yy\".*Did you mean \"y\"\\?$",
    class = "textimate_error"
  )
  expect_error(tx_sentiment(1:3), "vector of texts")
})
