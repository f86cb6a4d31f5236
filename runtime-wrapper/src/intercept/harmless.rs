//! Functions that write no pointer which the program would load.
//!
//! They check nothing. They are intercepted only so that their caller does not take them for
//! unchecked code, and forget the provenance stored in the whole allocation around, say, a mutex.

use crate::call::interceptors;
use crate::pointer::Pointer;

/// Every function here takes at most six integers or pointers, and returns one or nothing.
macro_rules! harmless {
    ($($name:ident)*) => {
        interceptors! { real;
            $(fn $name(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> usize {
                real()
            })*
        }
    };
}

harmless! {
    pthread_mutex_destroy pthread_mutex_lock pthread_mutex_trylock
    pthread_mutex_timedlock pthread_mutex_unlock
    pthread_cond_destroy pthread_cond_wait pthread_cond_timedwait
    pthread_cond_clockwait pthread_cond_signal pthread_cond_broadcast
    pthread_rwlock_destroy pthread_rwlock_rdlock pthread_rwlock_tryrdlock
    pthread_rwlock_wrlock pthread_rwlock_trywrlock pthread_rwlock_unlock
    pthread_spin_destroy pthread_spin_lock pthread_spin_trylock
    pthread_spin_unlock
    pthread_barrier_destroy pthread_barrier_wait
    pthread_setspecific pthread_setname_np
    sem_destroy sem_wait sem_trywait sem_timedwait sem_post
    sigaddset sigdelset sigismember
    setsockopt bind connect
    fclose fflush ferror feof fileno fseek ftell fgetc getc fputc putc ungetc
}

/// The same, for those that may fill in one of their arguments.
macro_rules! filling {
    ($($name:ident: $index:literal $type:ident,)*) => {
        interceptors! { real;
            $(fn $name(a: usize, b: usize, c: usize, d: usize) -> usize {
                Pointer::unknown([a, b, c, d][$index]).may_write(size_of::<libc::$type>());
                real()
            })*
        }
    };
}

filling! {
    pthread_mutex_init: 0 pthread_mutex_t,
    pthread_cond_init: 0 pthread_cond_t,
    pthread_rwlock_init: 0 pthread_rwlock_t,
    pthread_spin_init: 0 pthread_spinlock_t,
    pthread_barrier_init: 0 pthread_barrier_t,
    pthread_key_create: 0 pthread_key_t,
    sem_init: 0 sem_t,
    sigemptyset: 0 sigset_t,
    sigfillset: 0 sigset_t,
    sigprocmask: 2 sigset_t,
    pthread_sigmask: 2 sigset_t,
    nanosleep: 1 timespec,
    clock_nanosleep: 3 timespec,
    waitpid: 1 c_int,
}
