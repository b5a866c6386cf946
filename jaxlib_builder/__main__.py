from jaxlib_builder.cli import main

main()
