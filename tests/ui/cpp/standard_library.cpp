// libstdc++ is half checked: its templates are compiled here, and the rest is a system library.
#include <algorithm>
#include <cassert>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <regex>
#include <sstream>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "../../support/cases.h"

static unsigned next_random() {
    static unsigned state = 1;
    return (state = state * 1103515245 + 12345) >> 16;
}

// The library relinks nodes that it was not handed, and their addresses recur.
static void trees_under_churn() {
    std::map<unsigned, std::string> map;
    for (int round = 0; round < 20000; round++) {
        unsigned key = next_random() % 64;
        if (!map.erase(key)) map[key] = std::string(key, 'a');
        if (round % 16) continue;
        for (const auto &[length, text] : map) assert(text.size() == length);
    }
}

static void lists_under_churn() {
    std::list<int> list, other;
    for (int round = 0; round < 20000; round++) {
        auto place = std::next(list.begin(), next_random() % (list.size() + 1));
        if (place != list.end() && next_random() % 3) list.erase(place);
        else list.insert(place, round);
        if (round % 100 == 0) list.reverse(), other.splice(other.end(), list), list.swap(other);
        if (round % 300 == 0) list.sort();
    }
}

// Here the links were first stored by checked code, in the move and the copy.
static void relinking_moved_and_copied_containers() {
    std::list<int> source{1, 2, 3}, list;
    std::map<unsigned, int> original;
    for (unsigned key = 0; key < 64; key++) original[key] = 1;
    for (int round = 0; round < 200; round++) {
        list = std::move(source);
        list.pop_front();
        list.push_front(round);
        assert(list.front() == round);
        source = std::move(list);
        auto map = original;
        for (int step = 0; step < 20; step++) {
            map.erase(next_random() % 64);
            map[next_random() % 64] = 1;
            for (const auto &entry : map) assert(map.at(entry.first) == 1);
        }
    }
}

static void strings_and_streams() {
    for (int round = 0; round < 200; round++) {
        std::stringstream stream;
        for (int word = 0; word < round; word++) stream << "word" << word << ' ';
        std::vector<std::string> words;
        for (std::string word; stream >> word;) words.push_back(word + word + word + word);
        std::sort(words.begin(), words.end());
        assert(words.size() == size_t(round));
    }
    assert(std::regex_replace("a1b22", std::regex("[0-9]+"), "#") == "a#b#");
    assert((std::filesystem::path("a/b") / "../c.d").lexically_normal().stem() == "c");
}

static void owners_and_threads() {
    std::unordered_map<int, std::function<int()>> jobs;
    for (int key = 0; key < 20; key++) jobs[key] = [value = std::make_shared<int>(key)] { return *value; };
    std::deque<std::future<int>> results;
    for (auto &job : jobs) results.push_back(std::async(std::launch::async, job.second));
    int total = 0;
    for (auto &result : results) total += result.get();
    assert(total == 190);
}

static void element_after_growth() {
    std::vector<int> numbers{1};
    int &first = numbers[0];
    numbers.resize(100);
    first = 2; //~ ERROR: use after free
}

static void pointer_after_its_owner() {
    int *number = std::make_unique<int>(1).get();
    *number = 2; //~ ERROR: use after free
}

CASES(trees_under_churn, lists_under_churn, relinking_moved_and_copied_containers,
      strings_and_streams, owners_and_threads, element_after_growth, pointer_after_its_owner)
