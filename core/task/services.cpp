#include "core/task/services.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/hooks/loss_term.hpp"
#include "core/task/state.hpp"

namespace core {
namespace {

std::string from_caller(Session& session, std::string_view text) {
  return fmt::format("{}: {}", session.runtime.dispatcher().caller().name, text);
}

// The first reason stands.
bool vote(Session& session, std::string& reason, Arguments arguments) {
  if (!session.hears_votes()) return false;
  if (reason.empty()) reason = from_caller(session, arguments[0].as.str);
  return true;
}

void hold_checkpoint(Session& session, const std::string& label) {
  if (!is_name(label, "-") || label == "last" || label.starts_with("step-")) {
    throw std::runtime_error(fmt::format(
        "the label is {}, expected letters, digits, _ and -, and neither last nor step-...", in_quotes(label)));
  }
  if (session.votes.save) {
    session.votes.labels.push_back(label);
  } else {
    session.shelf.hold(label);
  }
}

void save_tensors(Session& session, const Selection& selection, const char* file) {
  fs::path path = (session.stage.out / file).lexically_normal();
  if (path.string().starts_with((session.shelf.folder() / "").string())) {
    throw std::runtime_error("nothing can be added to a resumable checkpoint; keep such tensors as state or copies");
  }
  if (!session.team.is_first() && path.parent_path() != session.last_snapshot)
    path.replace_filename(
        fmt::format("{}-rank{}{}", path.stem().string(), session.team.rank, path.extension().string()));
  write_tensors(session, selection.ids, path);
}

void freeze(Session& session, const Selection& selection, bool frozen) {
  for (const size_t id : selection.ids) {
    const std::string& name = session.runtime.tensors.name(id);
    if (!name.starts_with("parameters."))
      throw std::runtime_error("the selection holds " + name + ", expected only parameters");
  }
  selection.require_mutable();
  session.team.exchange(session.runtime.call_of(frozen ? "host.freeze" : "host.freeze, to thaw,"), "");
  if (frozen) {
    session.frozen.insert(&selection);
  } else {
    session.frozen.erase(&selection);
  }
}

void offer_actions(Session& session) {
  Dispatcher& dispatcher = session.runtime.dispatcher();
  const auto offer = [&](const std::string& name, std::function<void(Arguments)> act) {
    session.runtime.services["host." + name] = [act = std::move(act)](Arguments arguments) {
      act(arguments);
      return none_value();
    };
  };
  offer("log", [&](Arguments arguments) { session.say(from_caller(session, arguments[0].as.str)); });
  offer("warn", [&](Arguments arguments) { session.say("warning: " + from_caller(session, arguments[0].as.str)); });
  offer("skip", [&](Arguments arguments) { vote(session, session.position.skip, arguments); });
  offer("stop", [&](Arguments arguments) { vote(session, session.position.stop, arguments); });
  offer("interrupt", [&](Arguments arguments) { vote(session, session.votes.interrupt, arguments); });
  offer("fail", [&](Arguments arguments) {
    if (vote(session, session.votes.fail, arguments)) return;
    session.warn("a hook voted to fail though the loss was finite, and may fail the real run too: " +
                 from_caller(session, arguments[0].as.str));
  });
  offer("rewind", [&](Arguments arguments) {
    session.team.exchange(session.runtime.call_of("host.rewind"), "");
    session.run.rewinding |= vote(session, session.position.rewind, arguments);
  });
  offer("freeze",
        [&](Arguments arguments) { freeze(session, dispatcher.selection_of(arguments[0]), arguments[1].as.boolean); });
  offer("keep_checkpoints", [&](Arguments arguments) {
    if (arguments[0].as.i64 < 0) throw std::runtime_error("the count is negative");
    session.shelf.keep = arguments[0].as.i64;
  });
  offer("hold_checkpoint", [&](Arguments arguments) { hold_checkpoint(session, arguments[0].as.str); });
  offer("save_tensors", [&](Arguments arguments) {
    save_tensors(session, dispatcher.selection_of(arguments[0]), arguments[1].as.str);
  });
  offer("add_loss", [&](Arguments arguments) {
    const LossTerm term = read_loss_term(session.runtime, session.is_in(Event::on_loss), arguments);
    session.runtime.note_joint_call("host.add_loss");
    session.engine->add_loss(term.id, term.value, term.gradient);
  });
}

void offer_answers(Session& session) {
  std::map<std::string, Target>& services = session.runtime.services;
  Dispatcher& dispatcher = session.runtime.dispatcher();
  Arena& arena = dispatcher.arena();
  services["host.remember"] = [&](Arguments) { return bool_value(remember(session)); };
  services["host.save"] = [&](Arguments arguments) {
    if (!session.is_in(Event::on_safe_point)) return arena.text(write_snapshot(session, arguments[0].as.str).string());
    session.votes.save = true;
    return arena.text(session.shelf.path_for(session.run.step).string());
  };
  services["host.hooks"] = [&](Arguments) {
    std::vector<sslrun_value> hooks;
    for (const Instance& each : session.plan.hooks) {
      hooks.push_back(arena.list({arena.text(each.name), arena.text(each.manifest().name),
                                  arena.text(each.manifest().version), arena.text(each.file.digest)}));
    }
    return arena.list(hooks);
  };
  services["host.timings"] = [&](Arguments) {
    std::vector<sslrun_value> pairs;
    const auto add = [&](std::string_view name, double seconds) {
      pairs.push_back(arena.list({arena.text(name), f64_value(seconds)}));
    };
    for (size_t i = 0; i < kPhaseNames.size(); ++i) add(kPhaseNames.at(i), session.timings.seconds.at(i));
    for (const Dispatcher::Hook& hook : dispatcher.hooks()) add("hook/" + hook.instance->name, hook.seconds());
    return arena.list(pairs);
  };
  services["host.sample_name"] = [&](Arguments arguments) {
    const int64_t index = arguments[0].as.i64;
    const Dataset& data = *session.plan.train;
    if (index < 0 || index >= data.size()) {
      throw std::runtime_error(fmt::format("the index is {}, expected one from 0 to {}", index, data.size() - 1));
    }
    return arena.text(data.name(index));
  };
}

}  // namespace

void offer_services(Session& session) {
  offer_actions(session);
  offer_answers(session);
}

}  // namespace core
