"""python -m webui_anon"""

from webui_anon.cli.app import main

main()
