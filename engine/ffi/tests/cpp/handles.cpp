// syncgrove.hpp, with and without exceptions. Valgrind finds what is freed twice or never.

#include <cassert>
#include <cstring>

#include "syncgrove.hpp"

static const char SCHEMA[] = "version = 1\n[[type]]\nid = 1\nname = \"Door\"\n";

static void a_handle_is_replaced_only_by_a_call_that_works() {
    sg::Schema schema;
    assert(sg_schema_from_toml(SCHEMA, sg::Out(schema)) == SG_OK);
    SgSchema *first = schema.get();
    assert(first && sg_schema_from_toml("nonsense", sg::Out(schema)) == SG_BAD_SCHEMA);
    assert(schema.get() == first);
    assert(sg_schema_from_toml(SCHEMA, sg::Out(schema)) == SG_OK);
    assert(schema && schema.get() != first);

    auto config = sg::defaults<SgServerConfig>();
    config.threads = 1;
    sg::Server server;
    sg::Inbox inbox;
    sg::Outbox outbox;
    sg::Ring ring;
    SgPlayer player;
    assert(sg_server_new(schema.get(), &config, sg::Out(server)) == SG_OK);
    assert(sg_server_connect(server.get(), nullptr, &player, sg::Out(inbox)) == SG_OK);
    assert(sg_outbox_new(sg::Out(outbox)) == SG_OK);
    assert(sg_ring_new(server.get(), 1000000, sg::Out(ring)) == SG_OK);
    assert(server && inbox && outbox && ring);
}

#ifdef __cpp_exceptions
static void a_failure_is_thrown_with_its_status_and_message() {
    try {
        sg::Client client = sg::make(sg_client_new, nullptr, nullptr);
        assert(!"it throws");
    } catch (const sg::Error &error) {
        assert(error.status() == SG_NULL_POINTER && !strcmp(error.what(), "`schema` is null"));
    }
}

static void a_text_has_all_its_characters_and_no_nul() {
    sg::Schema schema = sg::make(sg_schema_from_toml, SCHEMA);
    std::string text = sg::text(sg_schema_to_toml, schema.get());
    assert(text.size() == strlen(text.c_str()) && text.back() == '\n');
}

static void events_are_visited_past_the_first_batch() {
    sg::Schema schema = sg::make(sg_schema_from_toml, SCHEMA);
    auto config = sg::defaults<SgServerConfig>();
    config.threads = 1;
    config.inbox_bytes = 4096;
    sg::Server server = sg::make(sg_server_new, schema.get(), &config);
    for (int count = 0; count < 70; count++) {
        SgPlayer player;
        sg::Inbox inbox = sg::make(sg_server_connect, server.get(), nullptr, &player);
        sg::check(sg_server_disconnect(server.get(), player, "next"));
    }
    size_t seen = 0;
    sg::for_each_event(sg_server_poll, server.get(), [&](const SgEvent &event, size_t index) {
        assert(event.kind == SG_EVENT_DISCONNECTED && index == seen++ % 64);
    });
    assert(seen == 70);
}
#endif

int main() {
    a_handle_is_replaced_only_by_a_call_that_works();
#ifdef __cpp_exceptions
    a_failure_is_thrown_with_its_status_and_message();
    a_text_has_all_its_characters_and_no_nul();
    events_are_visited_past_the_first_batch();
#endif
}
