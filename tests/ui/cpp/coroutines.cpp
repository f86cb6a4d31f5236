// A C++20 coroutine's frame is a heap block, and its locals live there.
//@ flags: -std=c++20
#include <cassert>
#include <coroutine>
#include <memory>
#include <string>
#include <vector>

#include "../../support/cases.h"

struct Task {
    struct promise_type {
        int *yielded = nullptr;
        Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        std::suspend_always yield_value(int *place) { return yielded = place, std::suspend_always{}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    std::coroutine_handle<promise_type> handle;

    int *next() { return handle.resume(), handle.promise().yielded; }
};

__attribute__((noinline)) static int length(std::string text) { return text.size(); }

static Task lengths(std::vector<std::string> words) {
    for (auto &word : words) {
        int found = length(word + "!");
        co_yield &found;
    }
}

static void locals_outlast_suspensions(void) {
    Task task = lengths({"a", "a word too long to be kept in the string itself"});
    assert(*task.next() == 2 && *task.next() == 48);
    task.next();
    task.handle.destroy();
}

static void local_after_its_frame(void) {
    Task task = lengths({"a"});
    int *found = task.next();
    task.handle.destroy();
    *found = 0; //~ ERROR: use after free
}

static Task keeps_a_dead_pointer() {
    int *block = new int;
    delete block;
    co_yield nullptr;
    *block = 1; //~[pointer_survives_collections] ERROR: use after free
}

static void pointer_survives_collections(void) {
    Task task = keeps_a_dead_pointer();
    task.next();
    for (int round = 0; round < 100000; round++) std::make_unique<int>(round);
    task.next();
}

CASES(locals_outlast_suspensions, local_after_its_frame, pointer_survives_collections)
