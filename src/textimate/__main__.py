from textimate.cli.main import main

main()
