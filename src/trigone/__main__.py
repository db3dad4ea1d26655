from trigone.cli import main

main()
