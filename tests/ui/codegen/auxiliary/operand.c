struct operand {
    unsigned char tag;
    const unsigned char *pointer;
};

int is_null(struct operand operand) { return !operand.pointer; }
