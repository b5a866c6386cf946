from jaxlib_builder.verify.checks.gpu_code import code_used_on as code_used_on  # SHIM
