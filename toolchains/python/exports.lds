/* Hidden visibility alone still exports std:: template instances and static libraries. */
{
  global: PyInit__kernels;
  local: *;
};
