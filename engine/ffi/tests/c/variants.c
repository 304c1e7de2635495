// A tagged union, an optional struct and a counted array, as fields that can be absent.

#include <stdlib.h>

#include "game.h"

enum { KEY, POTION };

typedef struct {
    int item;
    union {
        char key[9];
        uint8_t potion;
    } as;
    bool is_worn;
    int16_t wear;
    uint8_t count, marks[2];
} Slot;

#define FIELD(...) {.size = sizeof(SgFieldDef), __VA_ARGS__}
#define VARIANT(name) .when = SG_WHEN_VARIANT, .when_field = "item", .when_variant = name
#define ELEMENT(index) .when = SG_WHEN_ABOVE, .when_field = "count", .when_above = index

int main(void) {
    const char *items[] = {"Key", "Potion"};
    SgFieldDef fields[] = {
        FIELD(.name = "item", .kind = SG_FIELD_ENUM, .variants = items, .variant_count = 2),
        FIELD(.name = "key", .kind = SG_FIELD_TEXT, .max_len = 8, VARIANT("Key")),
        FIELD(.name = "potion", .kind = SG_FIELD_UINT, .max = 255, VARIANT("Potion")),
        FIELD(.name = "is_worn", .kind = SG_FIELD_BOOL),
        FIELD(.name = "wear", .kind = SG_FIELD_INT, .when = SG_WHEN_TRUE, .when_field = "is_worn"),
        FIELD(.name = "count", .kind = SG_FIELD_UINT, .max = 2),
        FIELD(.name = "first", .kind = SG_FIELD_UINT, .max = 9, ELEMENT(0)),
        FIELD(.name = "second", .kind = SG_FIELD_UINT, .max = 9, ELEMENT(1)),
    };
    SgMember members[] = {
        SG_MEMBER(Slot, item, SG_AS_INT),
        SG_MEMBER_AS(Slot, as.key, "key", SG_AS_TEXT),
        SG_MEMBER_AS(Slot, as.potion, "potion", SG_AS_UINT),
        SG_MEMBER(Slot, is_worn, SG_AS_BOOL),
        SG_MEMBER(Slot, wear, SG_AS_INT),
        SG_MEMBER(Slot, count, SG_AS_UINT),
        SG_MEMBER_AS(Slot, marks[0], "first", SG_AS_UINT),
        SG_MEMBER_AS(Slot, marks[1], "second", SG_AS_UINT),
    };
    SgNodeDef node = {sizeof node, .name = "slot", .id = 1, .fields = fields, .field_count = COUNT(fields)};
    SgTypeDef type = {sizeof type, .name = "Bag", .id = 1, .nodes = &node, .node_count = 1};
    SgBinding *slot;
    OK(sg_schema_new(&type, 1, &schema));
    OK(sg_bind_node(schema, 1, 1, members, COUNT(members), &slot));
    OK(sg_server_new(schema, &SG_INIT(SgServerConfig, .threads = 1), &server));
    SgObject bag = spawn(1, NULL);

    // What is absent is never set, which valgrind checks. The potion's byte is not UTF-8.
    Slot *sent = malloc(sizeof *sent), got = {.wear = 5, .marks = {5, 5}};
    sent->item = POTION, sent->as.potion = 255, sent->is_worn = false;
    sent->count = 1, sent->marks[0] = 7;
    OK(sg_server_set(server, slot, bag, sent));
    OK(sg_server_get(server, slot, bag, &got));
    EXPECT(got.item == POTION && got.as.potion == 255 && !got.is_worn && got.wear == 5);
    EXPECT(got.count == 1 && got.marks[0] == 7 && got.marks[1] == 5);

    sent->item = KEY, strcpy(sent->as.key, "cellar"), sent->is_worn = true, sent->wear = -3;
    OK(sg_server_set(server, slot, bag, sent));
    OK(sg_server_get(server, slot, bag, &got));
    EXPECT(got.item == KEY && !strcmp(got.as.key, "cellar") && got.is_worn && got.wear == -3);

    sent->count = 3, sent->marks[1] = 0;
    EXPECT(sg_server_set(server, slot, bag, sent) != SG_OK);
    SAYS("a variant or a length");

    free(sent);
    sg_binding_free(slot);
    sg_server_free(server);
    sg_schema_free(schema);

    fields[4].when_field = "count";
    FAILS(SG_BAD_SCHEMA, sg_schema_new(&type, 1, &schema));
    SAYS("no field before this one");
    fields[4].when = SG_WHEN_ALWAYS;
    FAILS(SG_BAD_SCHEMA, sg_schema_new(&type, 1, &schema));
    SAYS("needs a `when`");
}
