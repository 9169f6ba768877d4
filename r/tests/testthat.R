library(textimate)
testthat::test_check("textimate")
