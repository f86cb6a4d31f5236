static int features, *place = &features;

int features_elsewhere(void) { return ++*place; }
