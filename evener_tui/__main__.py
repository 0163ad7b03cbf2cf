import sys

from evener_tui.cli.main import main

sys.exit(main())
