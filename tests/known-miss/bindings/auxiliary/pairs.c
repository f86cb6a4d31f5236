struct pair {
    int first;
};

int first_of(struct pair pair) { return pair.first; }
