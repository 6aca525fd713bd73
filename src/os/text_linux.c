/* Reads the kernel's text files. */
#include "os/linux.h"
#include "os/posix.h"

#if OS_LINUX
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Returns 0 at the end, and on an error. */
static size_t text_read(int fd, char *buffer, size_t size) {
    ssize_t count;
    do count = read(fd, buffer, size);
    while (count < 0 && errno == EINTR);
    return count < 0 ? 0 : (size_t)count;
}

bool bobbin__os_read_text(const char *path, char *text, size_t size) {
    int cancellation = os_suspend_cancellation();
    size_t length = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        length = text_read(fd, text, size - 1);
        close(fd);
    }
    text[length] = '\0';
    os_resume_cancellation(cancellation);
    return length > 0;
}

static void text_visit_lines(int fd, void (*visit)(char *line, void *arg), void *arg) {
    char buffer[4096];
    size_t held = 0;
    bool overlong = false;
    for (size_t count; (count = text_read(fd, buffer + held, sizeof buffer - held)) > 0;) {
        char *line = buffer;
        char *end = buffer + held + count;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line))) != NULL; line = newline + 1) {
            *newline = '\0';
            if (!overlong) visit(line, arg);
            overlong = false;
        }
        held = (size_t)(end - line);
        memmove(buffer, line, held);
        if (held == sizeof buffer) {
            overlong = true;
            held = 0;
        }
    }
    buffer[held] = '\0';
    if (held > 0 && !overlong) visit(buffer, arg);
}

void bobbin__os_each_line(const char *path, void (*visit)(char *line, void *arg), void *arg) {
    int cancellation = os_suspend_cancellation();
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        text_visit_lines(fd, visit, arg);
        close(fd);
    }
    os_resume_cancellation(cancellation);
}
#endif
