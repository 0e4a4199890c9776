import sys

from kubestage.cli import main

sys.exit(main())
