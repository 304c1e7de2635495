// Lists that are reordered, maps and sets with other keys, a removable node, and a change of parent.

#include "game.h"

enum { QUEUE = 1, SCORES, DEPTHS, SHIELD, GOLD };

static SgBinding *queue, *scores, *depths, *shield, *gold;

static void start_guild(void) {
    SgFieldDef byte = {sizeof byte, .kind = SG_FIELD_UINT, .max = 255};
    SgFieldDef name = {sizeof name, .kind = SG_FIELD_TEXT, .max_len = 8};
    SgFieldDef depth = {sizeof depth, .kind = SG_FIELD_INT, .min = -9, .max = 9};
#define NODE(...) {sizeof(SgNodeDef), .name = "node", __VA_ARGS__}
#define OF_BYTES .fields = &byte, .field_count = 1
    SgNodeDef nodes[] = {
        NODE(.id = QUEUE, .content = SG_CONTENT_LIST, .max_len = 8, .same_unit = true, OF_BYTES),
        NODE(.id = SCORES, .content = SG_CONTENT_MAP, .max_len = 8, .key = &name, OF_BYTES),
        NODE(.id = DEPTHS, .content = SG_CONTENT_MAP, .max_len = 8, .key = &depth),
        NODE(.id = SHIELD, .removable = true, OF_BYTES),
        NODE(.id = GOLD, .audience = SG_AUDIENCE_GROUP, OF_BYTES),
    };
    SgTypeDef type = {sizeof type, .name = "Guild", .id = 1, .nodes = nodes, .node_count = COUNT(nodes)};
    SgMember member = SG_VALUE(uint8_t, SG_AS_UINT);
    OK(sg_schema_new(&type, 1, &schema));
    OK(sg_bind_node(schema, 1, QUEUE, &member, 1, &queue));
    OK(sg_bind_node(schema, 1, SCORES, &member, 1, &scores));
    OK(sg_bind_node(schema, 1, DEPTHS, NULL, 0, &depths));
    OK(sg_bind_node(schema, 1, SHIELD, &member, 1, &shield));
    OK(sg_bind_node(schema, 1, GOLD, &member, 1, &gold));
    OK(sg_server_new(schema, &SG_INIT(SgServerConfig, .threads = 1), &server));
    OK(sg_server_connect(server, NULL, &player, &inbox));
    OK(sg_client_new(schema, NULL, &client));
    OK(sg_outbox_new(&outbox));
}

static void a_list_is_reordered(SgObject guild) {
    uint8_t values[] = {30, 10, 20}, sorted[] = {5, 10, 20, 30};
    uint64_t keys[8], added;
    size_t count;
    OK(sg_server_set_list(server, queue, guild, values, 1, 3));
    OK(sg_server_insert_before(server, queue, guild, 1, sorted, &added));
    step(2);
    OK(sg_server_set_list(server, queue, guild, sorted, 1, 4));
    AWAIT_CLIENT(SG_EVENT_ELEMENT_MOVED);
    EXPECT(event.key == 0 && event.flag && event.other == 2);

    OK(sg_server_move_before(server, queue, guild, 2, &added));
    AWAIT_CLIENT(SG_EVENT_ELEMENT_MOVED);
    EXPECT(event.key == 2 && !event.flag);
    OK(sg_client_keys(client, queue, guild, keys, 8, &count));
    EXPECT(count == 4 && keys[0] == 2 && keys[1] == added && keys[2] == 1 && keys[3] == 0);

    OK(sg_server_clear(server, queue, guild));
    FAILS(SG_NO_SUCH_ELEMENT, sg_server_move_before(server, queue, guild, 2, NULL));
}

static void keys_are_text_or_signed(SgObject guild) {
    SgKey names[] = {{.text = "zoe"}, {.text = "al"}};
    uint8_t points[] = {7, 9}, got;
    char text[16];
    uint64_t keys[2];
    size_t count;
    OK(sg_server_set_entries(server, scores, guild, names, points, 1, 2));
    do AWAIT_CLIENT(SG_EVENT_ELEMENT_ADDED);
    while (event.id != SCORES);
    EXPECT(!strcmp(event.bytes, "al"));
    OK(sg_client_entry(client, scores, guild, names[0], &got));
    OK(sg_client_text_keys(client, scores, guild, text, sizeof text, &count));
    EXPECT(got == 7 && count == 7 && !memcmp(text, "al\0zoe", 7));
    OK(sg_server_remove_entry(server, scores, guild, names[0]));
    FAILS(SG_NO_SUCH_ELEMENT, sg_server_entry(server, scores, guild, names[0], &got));
    FAILS(SG_INVALID, sg_server_insert(server, scores, guild, 1, &got));
    SAYS("the keys are text");

    OK(sg_server_set_entries(server, depths, guild, &(SgKey){.number = 4}, NULL, 0, 1));
    OK(sg_server_insert(server, depths, guild, (uint64_t)-3, NULL));
    EXPECT(sg_server_insert(server, depths, guild, 10, NULL) != SG_OK);
    SAYS("from -9 to 9");
    OK(sg_server_keys(server, depths, guild, keys, 2, &count));
    EXPECT((int64_t)keys[0] == -3 && keys[1] == 4);
}

static void a_node_comes_and_goes(SgObject guild) {
    uint8_t strength = 50, got;
    bool is_hidden;
    FAILS(SG_NO_VALUE, sg_client_get(client, shield, guild, &got));
    OK(sg_client_is_hidden(client, shield, guild, &is_hidden));
    EXPECT(!is_hidden);
    OK(sg_server_set(server, shield, guild, &strength));
    AWAIT_CLIENT(SG_EVENT_NODE_ADDED);
    OK(sg_server_remove_node(server, shield, guild));
    AWAIT_CLIENT(SG_EVENT_NODE_REMOVED);
    OK(sg_client_event_value(client, shield, 0, &got));
    EXPECT(event.id == SHIELD && got == 50);
    FAILS(SG_INVALID, sg_server_remove_node(server, gold, guild));
}

static void a_sub_object_follows_its_new_parent(SgObject guild) {
    SgObject branch = spawn(1, NULL);
    SgGroup team;
    bool is_hidden;
    AWAIT_CLIENT(SG_EVENT_SPAWNED);
    OK(sg_client_is_hidden(client, gold, branch, &is_hidden));
    EXPECT(is_hidden);
    OK(sg_server_create_group(server, SG_REVEAL_ANYWHERE, &team));
    OK(sg_server_set_member(server, team, player, true));
    OK(sg_server_set_audience(server, guild, team));
    OK(sg_server_inherit_audience(server, branch));
    OK(sg_server_set_parent(server, branch, guild));
    FAILS(SG_INVALID, sg_server_set_parent(server, guild, branch));
    AWAIT_CLIENT(SG_EVENT_PARENT_CHANGED);
    OK(sg_client_is_hidden(client, gold, branch, &is_hidden));
    EXPECT(event.object == branch && event.other == guild && event.key == 0 && !is_hidden);
}

int main(void) {
    start_guild();
    SgObject guild = spawn(1, NULL);
    AWAIT_CLIENT(SG_EVENT_SPAWNED);
    a_list_is_reordered(guild);
    keys_are_text_or_signed(guild);
    a_node_comes_and_goes(guild);
    a_sub_object_follows_its_new_parent(guild);
    SgBinding *bindings[] = {queue, scores, depths, shield, gold};
    for (size_t i = 0; i < COUNT(bindings); i++) sg_binding_free(bindings[i]);
    stop();
}
