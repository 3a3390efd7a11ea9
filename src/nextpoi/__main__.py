from nextpoi.cli.app import main

main()
