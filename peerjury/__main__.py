from peerjury.cli import main

main()
