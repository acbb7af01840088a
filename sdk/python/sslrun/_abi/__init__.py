"""The hook ABI of sslrun/hook.h, through ctypes."""
