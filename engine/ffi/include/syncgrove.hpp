// Owners for the handles of syncgrove.h, for C++17. Call the C functions with `get()`.
//
//     sg::Schema schema = sg::make(sg_schema_from_toml, text);   // or throws sg::Error
//
//     sg::Schema schema;                                         // without exceptions
//     SgStatus status = sg_schema_from_toml(text, sg::Out(schema));

#ifndef SYNCGROVE_HPP
#define SYNCGROVE_HPP

#include <memory>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>

#include "syncgrove.h"

namespace sg {

struct Free {
    void operator()(SgSchema *handle) const noexcept { sg_schema_free(handle); }
    void operator()(SgBinding *handle) const noexcept { sg_binding_free(handle); }
    void operator()(SgServer *handle) const noexcept { sg_server_free(handle); }
    void operator()(SgClient *handle) const noexcept { sg_client_free(handle); }
    void operator()(SgInbox *handle) const noexcept { sg_inbox_free(handle); }
    void operator()(SgOutbox *handle) const noexcept { sg_outbox_free(handle); }
    void operator()(SgIdentity *handle) const noexcept { sg_net_identity_free(handle); }
    void operator()(SgTrust *handle) const noexcept { sg_net_trust_free(handle); }
    void operator()(SgJoin *handle) const noexcept { sg_net_join_free(handle); }
    void operator()(SgRecorder *handle) const noexcept { sg_recorder_free(handle); }
    void operator()(SgRing *handle) const noexcept { sg_ring_free(handle); }
    void operator()(SgRecording *handle) const noexcept { sg_recording_free(handle); }
};

template <class T>
using Handle = std::unique_ptr<T, Free>;

using Schema = Handle<SgSchema>;
using Binding = Handle<SgBinding>;
using Server = Handle<SgServer>;
using Client = Handle<SgClient>;
using Inbox = Handle<SgInbox>;
using Outbox = Handle<SgOutbox>;
using Identity = Handle<SgIdentity>;
using Trust = Handle<SgTrust>;
using Join = Handle<SgJoin>;
using Recorder = Handle<SgRecorder>;
using Ring = Handle<SgRing>;
using Recording = Handle<SgRecording>;

// An argument through which a function fills a handle, at the end of the whole expression: in
// `f(Out(handle)) == SG_OK && handle` it is not filled yet. If the function fails, the handle keeps
// what it had.
template <class T>
class Out {
public:
    explicit Out(Handle<T> &handle) noexcept : handle_(handle), result_(handle.get()) {}
    Out(const Out &) = delete;
    Out &operator=(const Out &) = delete;
    ~Out() {
        if (result_ != handle_.get()) handle_.reset(result_);
    }
    operator T **() noexcept { return &result_; }

private:
    Handle<T> &handle_;
    T *result_;
};

// A settings struct with its size set, and the defaults.
template <class Settings>
Settings defaults() noexcept {
    Settings settings{};
    settings.size = sizeof settings;
    return settings;
}

// Many games are built without exceptions, and then `throw` does not compile.
#ifdef __cpp_exceptions

class Error : public std::runtime_error {
public:
    explicit Error(SgStatus status) : std::runtime_error(sg_last_error()), status_(status) {}
    SgStatus status() const noexcept { return status_; }

private:
    SgStatus status_;
};

inline void check(SgStatus status) {
    if (status != SG_OK) throw Error(status);
}

// Calls a function whose last parameter is its result, and returns that: in a Handle if it is one.
template <class... Parameters, class... Arguments>
[[nodiscard]] auto make(SgStatus (*function)(Parameters...), Arguments &&...arguments) {
    using Last = std::tuple_element_t<sizeof...(Parameters) - 1, std::tuple<Parameters...>>;
    std::remove_pointer_t<Last> result{};
    check(function(arguments..., &result));
    if constexpr (std::is_pointer_v<decltype(result)>) {
        return Handle<std::remove_pointer_t<decltype(result)>>(result);
    } else {
        return result;
    }
}

// Calls a function that lists the characters of a text.
template <class Function, class... Arguments>
[[nodiscard]] std::string text(Function function, Arguments &&...arguments) {
    size_t count = 0;
    check(function(arguments..., nullptr, 0, &count));
    std::string result(count, '\0');
    check(function(arguments..., result.data(), result.size(), &count));
    if (count > 0) result.pop_back();
    return result;
}

// Takes every event with sg_server_poll or sg_client_poll. `visit` gets each with its index, which
// sg_server_event_value and sg_client_event_value need. If it throws, the rest of a batch is lost.
template <class Poll, class End, class Visit>
void for_each_event(Poll poll, End *end, Visit &&visit) {
    SgEvent events[64];
    for (size_t count = 1; count > 0;) {
        check(poll(end, events, sizeof *events, sizeof events / sizeof *events, &count));
        for (size_t index = 0; index < count; index++) visit(events[index], index);
    }
}

#endif

}  // namespace sg

#endif
