// The functions that Rust's std needs of a WASI libc in order to fail to start a thread.

enum { NOT_SUPPORTED = 58 };

int pthread_attr_init(void *attributes) { return 0; }
int pthread_attr_destroy(void *attributes) { return 0; }
int pthread_attr_setstacksize(void *attributes, unsigned long bytes) { return 0; }
int pthread_create(void *thread, void *attributes, void *start, void *argument) { return NOT_SUPPORTED; }
int pthread_detach(void *thread) { return NOT_SUPPORTED; }
int pthread_join(void *thread, void *result) { return NOT_SUPPORTED; }
