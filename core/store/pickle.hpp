// Reads a pickle of Python's as a description. Nothing that it names is ever imported or called.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace core {

// Objects refer to each other by their place in a list, since a pickle may share them, or hold a cycle.
struct PyObject {
  enum class Kind {
    kOther,       // a float, None, or an instance of a class
    kInt,         // and a bool
    kText,        // and bytes
    kGlobal,      // `text` is MODULE.NAME
    kSequence,    // a tuple, a list or a set
    kDict,        // `items` are its keys and values in turn
    kCall,        // `text` is what would have been called with `items`
    kPersistent,  // `items` are its id
  };

  Kind kind = Kind::kOther;
  int64_t number = 0;
  std::string text{};
  std::vector<size_t> items{};
};

// The pickle would call something that is no part of tensors, containers or settings. It reads as MODULE.NAME.
struct CallsCode : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Takes one pickle off the front of `bytes`, adds its objects, and gives the place of its result. Throws CallsCode, or
// another std::exception for one that is damaged or has more than 4 million objects.
size_t read_pickle(std::string_view& bytes, std::vector<PyObject>& objects);

}  // namespace core
