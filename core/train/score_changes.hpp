// Whether training helped: each score against that of the weights that the run began with.
#pragma once

#include "core/base/json.hpp"
#include "core/store/record.hpp"

namespace core {

using ScoreChanges = std::map<std::string, ScoreChange>;

// `values` are a score's, by test image. With only one there is no interval.
ScoreChange change_from(const std::vector<double>& values);
void note_newest(ScoreChange& change, const std::vector<double>& values, int64_t step);

// These pass over a score that has not been taken since the start.
Json changes_as_json(const ScoreChanges& changes);
Names changes_as_lines(const ScoreChanges& changes);
Names warnings_of_changes(const ScoreChanges& changes);

}  // namespace core
