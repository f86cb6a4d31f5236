//! The functions whose calls the pass hands to the wrapper.
//!
//! An interceptor is a checked function as far as its caller can tell: it takes provenance from the
//! thread's argument slots, sets `returner`, and finds its place in the source in `Thread::site`.

/// A use of a function in [`FUNCTIONS`] that the module does not define becomes a use of the
/// function with this prefix and the same signature.
pub const PREFIX: &str = "__bsan_libc_";

#[rustfmt::skip]
pub const FUNCTIONS: &[&str] = &[
    "__fgets_chk", "__fprintf_chk", "__fread_chk", "__getdelim", "__isoc23_fscanf",
    "__isoc23_sscanf", "__isoc23_strtoimax", "__isoc23_strtol", "__isoc23_strtoll",
    "__isoc23_strtoul", "__isoc23_strtoull", "__isoc23_strtoumax", "__isoc23_vfscanf",
    "__isoc23_vsscanf", "__isoc99_fscanf", "__isoc99_sscanf", "__isoc99_vfscanf",
    "__isoc99_vsscanf", "__memcpy_chk", "__memmove_chk", "__mempcpy_chk", "__memset_chk",
    "__printf_chk", "__read_chk", "__snprintf_chk", "__sprintf_chk", "__stpcpy_chk", "__strcat_chk",
    "__strcpy_chk", "__strncat_chk", "__strncpy_chk", "__sysv_signal", "__vfprintf_chk",
    "__vsnprintf_chk", "__vsprintf_chk", "__xpg_strerror_r", "accept", "accept4", "access",
    "asprintf", "atof", "atoi", "atol", "atoll", "bcmp", "bcopy", "bind", "bsearch", "bzero",
    "chdir", "chmod", "clock_getres", "clock_gettime", "clock_nanosleep", "connect", "dprintf",
    "epoll_ctl", "epoll_wait", "execl", "execle", "execlp", "execv", "execve", "execvp", "execvpe",
    "explicit_bzero", "fclose", "feof", "ferror", "fexecve", "fflush", "fgetc", "fgets",
    "fgets_unlocked", "fileno", "fopen", "fopen64", "fprintf", "fputc", "fputs", "fputs_unlocked",
    "fread", "fread_unlocked", "fseek", "fstat", "fstat64", "ftell", "fwrite", "fwrite_unlocked",
    "getc", "getcwd", "getdelim", "getenv", "getline", "getpeername", "getrandom", "getrlimit",
    "getrlimit64", "getsockname", "gettimeofday", "gmtime_r", "localtime_r", "lstat", "lstat64",
    "madvise", "memccpy", "memchr", "memcmp", "memcpy", "memmem", "memmove", "mempcpy", "memrchr",
    "memset", "mkdir", "mlockall", "mmap", "mmap64", "mprotect", "mremap", "munmap", "nanosleep",
    "open", "open64", "openat", "openat64", "opendir", "perror", "pipe", "pipe2", "poll", "pread",
    "pread64", "preadv", "preadv64", "printf", "prlimit", "prlimit64", "pthread_barrier_destroy",
    "pthread_barrier_init", "pthread_barrier_wait", "pthread_cond_broadcast",
    "pthread_cond_clockwait", "pthread_cond_destroy", "pthread_cond_init", "pthread_cond_signal",
    "pthread_cond_timedwait", "pthread_cond_wait", "pthread_exit", "pthread_join",
    "pthread_key_create", "pthread_mutex_destroy", "pthread_mutex_init", "pthread_mutex_lock",
    "pthread_mutex_timedlock", "pthread_mutex_trylock", "pthread_mutex_unlock",
    "pthread_rwlock_destroy", "pthread_rwlock_init", "pthread_rwlock_rdlock",
    "pthread_rwlock_tryrdlock", "pthread_rwlock_trywrlock", "pthread_rwlock_unlock",
    "pthread_rwlock_wrlock", "pthread_setname_np", "pthread_setspecific", "pthread_sigmask",
    "pthread_spin_destroy", "pthread_spin_init", "pthread_spin_lock", "pthread_spin_trylock",
    "pthread_spin_unlock", "putc", "puts", "pwrite", "pwrite64", "pwritev", "pwritev64", "qsort",
    "qsort_r", "rawmemchr", "read", "readlink", "readv", "reallocarray", "realpath", "recv",
    "recvfrom", "recvmsg", "remove", "rename", "rmdir", "secure_getenv", "sem_destroy", "sem_init",
    "sem_post", "sem_timedwait", "sem_trywait", "sem_wait", "send", "sendmsg", "sendto", "setenv",
    "setrlimit", "setrlimit64", "setsockopt", "sigaction", "sigaddset", "sigdelset", "sigemptyset",
    "sigfillset", "sigismember", "signal", "sigprocmask", "snprintf", "sprintf", "sscanf", "stat",
    "stat64", "stpcpy", "stpncpy", "strcasecmp", "strcasestr", "strcat", "strchr", "strchrnul",
    "strcmp", "strcoll", "strcpy", "strcspn", "strdup", "strftime", "strlen", "strncasecmp",
    "strncat", "strncmp", "strncpy", "strndup", "strnlen", "strpbrk", "strrchr", "strsep", "strspn",
    "strstr", "strtod", "strtof", "strtoimax", "strtok", "strtok_r", "strtol", "strtoll", "strtoul",
    "strtoull", "strtoumax", "syscall", "time", "ungetc", "unlink", "unsetenv", "vasprintf",
    "vdprintf", "vfprintf", "vprintf", "vsnprintf", "vsprintf", "waitpid", "wcslen", "wmemcpy",
    "wmemmove", "wmemset", "write", "writev",
];

/// A call of one of these allocator functions becomes a call of the interceptor named beside it,
/// with the original function as one more argument at the end. Rust's names are demangled.
pub const ALLOCATORS: &[(&str, &str)] = &[
    ("__rust_alloc", "__bsan_rust_alloc"),
    ("__rust_alloc_zeroed", "__bsan_rust_alloc_zeroed"),
    ("__rust_realloc", "__bsan_rust_realloc"),
    ("__rust_dealloc", "__bsan_rust_dealloc"),
    // Each form of C++'s `operator new` and `operator delete`, by its number of arguments.
    ("_Znwm", "__bsan_new_1"),
    ("_ZnwmRKSt9nothrow_t", "__bsan_new_2"),
    ("_ZnwmSt11align_val_t", "__bsan_new_2"),
    ("_ZnwmSt11align_val_tRKSt9nothrow_t", "__bsan_new_3"),
    ("_Znam", "__bsan_new_array_1"),
    ("_ZnamRKSt9nothrow_t", "__bsan_new_array_2"),
    ("_ZnamSt11align_val_t", "__bsan_new_array_2"),
    ("_ZnamSt11align_val_tRKSt9nothrow_t", "__bsan_new_array_3"),
    ("_ZdlPv", "__bsan_delete_1"),
    ("_ZdlPvm", "__bsan_delete_2"),
    ("_ZdlPvRKSt9nothrow_t", "__bsan_delete_2"),
    ("_ZdlPvSt11align_val_t", "__bsan_delete_2"),
    ("_ZdlPvmSt11align_val_t", "__bsan_delete_3"),
    ("_ZdlPvSt11align_val_tRKSt9nothrow_t", "__bsan_delete_3"),
    ("_ZdaPv", "__bsan_delete_array_1"),
    ("_ZdaPvm", "__bsan_delete_array_2"),
    ("_ZdaPvRKSt9nothrow_t", "__bsan_delete_array_2"),
    ("_ZdaPvSt11align_val_t", "__bsan_delete_array_2"),
    ("_ZdaPvmSt11align_val_t", "__bsan_delete_array_3"),
    ("_ZdaPvSt11align_val_tRKSt9nothrow_t", "__bsan_delete_array_3"),
];
