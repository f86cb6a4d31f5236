struct small { long kind; const int *data; };
struct large { long kind; const int *data; long more; };

long small_kind(struct small request) { return request.kind; }
long large_kind(struct large request) { return request.kind; }
