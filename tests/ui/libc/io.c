#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "../../support/cases.h"

static int holding(const char *text) {
    int ends[2];
    assert(pipe(ends) == 0 && write(ends[1], text, strlen(text)) == (ssize_t)strlen(text));
    close(ends[1]);
    return ends[0];
}

static FILE *stream_of(const char *text) { return fdopen(holding(text), "r"); }

static void only_received_bytes_count(void) {
    assert(read(holding("abc"), malloc(3), 100) == 3);
    assert(fread(malloc(3), 1, 100, stream_of("abc")) == 3);
    assert(strcmp(fgets(malloc(3), 100, stream_of("a\nbcd")), "a\n") == 0);
    struct iovec parts[] = {{malloc(2), 2}, {malloc(1), 100}, {NULL, 0}};
    assert(readv(holding("abc"), parts, 3) == 3);
}

static void failures_keep_their_errno(void) {
    void *volatile null = NULL;
    assert(read(-1, malloc(1), 1) == -1 && errno == EBADF);
    assert(read(holding("abc"), null, 3) == -1 && errno == EFAULT);
    assert(!getcwd(malloc(1), 1) && errno == ERANGE);
}

static void messages(void) {
    int ends[2];
    assert(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    struct iovec part = {strdup("abcdef"), 6};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    assert(sendmsg(ends[0], &message, 0) == 6 && send(ends[0], "abcdef", 6, 0) == 6);
    struct pollfd ready = {ends[1], POLLIN, 0};
    assert(poll(&ready, 1, -1) == 1);
    part = (struct iovec){malloc(2), 2};
    assert(recvmsg(ends[1], &message, 0) == 2 && message.msg_flags == MSG_TRUNC);
    assert(recv(ends[1], malloc(2), 2, MSG_TRUNC) == 6);
}

static void growing_lines(void) {
    FILE *stream = stream_of("a\nabcdefgh\nabcdefghijklmnopqrstuvwxyz0123456789\n");
    size_t room = 3, total = 0;
    char *line = malloc(room);
    for (ssize_t length; (length = getline(&line, &room, stream)) > 0; total += length) {
        assert(line[length - 1] == '\n');
        line[room - 1] = 0;
    }
    assert(total == 48);
    free(line);
}

// The kernel puts back the address of a dead block, which now belongs to a new one.
static void pointer_through_a_pipe(void) {
    int ends[2];
    char **place = malloc(sizeof *place);
    free(*place = malloc(8));
    char *fresh = malloc(8);
    assert(pipe(ends) == 0 && write(ends[1], &fresh, sizeof fresh) == sizeof fresh);
    assert(read(ends[0], place, sizeof *place) == sizeof *place);
    **place = 1;
}

static void read_past_the_end(void) {
    assert(read(holding("abcd"), malloc(3), 4)); //~ ERROR: out-of-bounds write
}

static void write_past_the_end(void) {
    assert(write(1, calloc(3, 1), 4)); //~ ERROR: out-of-bounds read
}

static void scatter_past_the_end(void) {
    struct iovec parts[] = {{malloc(2), 2}, {malloc(1), 2}};
    assert(readv(holding("abcd"), parts, 2)); //~ ERROR: out-of-bounds write
}

static void gather_freed(void) {
    struct iovec part = {strdup("abc"), 3};
    free(part.iov_base);
    assert(writev(1, &part, 1)); //~ ERROR: use after free
}

static void stream_read_past_the_end(void) {
    assert(fread(malloc(3), 2, 2, stream_of("abcd"))); //~ ERROR: out-of-bounds write
}

static void stream_write_past_the_end(void) {
    fwrite(calloc(3, 1), 2, 2, stdout); //~ ERROR: out-of-bounds read
}

static void line_past_the_end(void) {
    assert(fgets(malloc(3), 4, stream_of("abcd"))); //~ ERROR: out-of-bounds write
}

static void allocated_line_has_provenance(void) {
    char *line = NULL;
    size_t room = 0;
    assert(getline(&line, &room, stream_of("abc")) == 3);
    free(line);
    *line = 0; //~ ERROR: use after free
}

static void time_into_too_little(void) {
    clock_gettime(CLOCK_MONOTONIC, malloc(8)); //~ ERROR: out-of-bounds write
}

CASES(only_received_bytes_count, failures_keep_their_errno, messages, growing_lines,
      pointer_through_a_pipe, read_past_the_end, write_past_the_end, scatter_past_the_end,
      gather_freed, stream_read_past_the_end, stream_write_past_the_end, line_past_the_end,
      allocated_line_has_provenance, time_into_too_little)
