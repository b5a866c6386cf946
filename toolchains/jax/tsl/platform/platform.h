// Stands in for XLA's header of this name, which says what kind of build this is.

#pragma once

#define PLATFORM_POSIX
