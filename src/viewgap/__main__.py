from viewgap.cli import main

main()
