// Lets an emulated arm64 program start others, where the kernel has no binfmt_misc to do that.
// It is linked into that program, and replaces the two calls with which Rust starts a process.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

enum { QEMU_WORDS = 6 };

static int is_arm64(const char *file) {
  Elf64_Ehdr header = {0};
  int descriptor = open(file, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return 0;
  ssize_t length = read(descriptor, &header, sizeof header);
  close(descriptor);
  return length == sizeof header && header.e_machine == EM_AARCH64;
}

static int count(char *const argv[]) {
  int words = 0;
  while (argv[words]) words++;
  return words;
}

static void with_qemu(char *out[], const char *file, char *const argv[]) {
  char *qemu[QEMU_WORDS] = {"/usr/bin/qemu-aarch64", "-L", ROOT, "-0", argv[0], (char *)file};
  for (int i = 0; i < QEMU_WORDS; i++) *out++ = qemu[i];
  while ((*out++ = *++argv)) {}
}

int execvp(const char *file, char *const argv[]) {
  __typeof__(execvp) *real = dlsym(RTLD_NEXT, "execvp");
  if (!is_arm64(file)) return real(file, argv);
  char *words[QEMU_WORDS + count(argv)];
  with_qemu(words, file, argv);
  return real(words[0], words);
}

int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) {
  __typeof__(posix_spawnp) *real = dlsym(RTLD_NEXT, "posix_spawnp");
  if (!is_arm64(file)) return real(pid, file, actions, attributes, argv, envp);
  char *words[QEMU_WORDS + count(argv)];
  with_qemu(words, file, argv);
  return real(pid, words[0], actions, attributes, words, envp);
}
