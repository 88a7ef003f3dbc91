from finsd_tui.cli import main

main()
