struct request { long kind; const int *data; };

long kind_of(struct request request) { return request.kind; }
