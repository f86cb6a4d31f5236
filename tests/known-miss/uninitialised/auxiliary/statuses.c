struct status {
    int code, detail;
};

struct status get_status(void) {
    struct status status;
    status.code = 1;
    return status;
}
