import sys

from teamgate.cli.main import main

sys.exit(main())
