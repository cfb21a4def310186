/* Built from libyaml's events, since its own loader bounds neither depth nor aliases. */
#include "common/config/tree.h"

#include <stdlib.h>
#include <string.h>
#include <yaml.h>

struct anchor {
    const char *name;
    const struct iccl_yaml_tree *tree;
    size_t expanded;
};

struct reader {
    struct iccl_source *source;
    const char *data;
    size_t bytes, expanded;
    yaml_parser_t parser;
    yaml_event_t event;
    struct anchor anchors[ICCL_TREE_ANCHORS_MAX];
    size_t anchor_count;
};

#define FAIL_HERE(reader, ...) iccl_source_fail((reader)->source, line_now(reader), __VA_ARGS__)

static int line_now(const struct reader *reader)
{
    return (int)reader->event.start_mark.line + 1;
}

static int line_at(const struct reader *reader, size_t offset)
{
    int line = 1;
    for (size_t i = 0; i < iccl_min(offset, reader->bytes); i++)
        line += reader->data[i] == '\n';
    return line;
}

static bool tab_indents(const struct reader *reader, int line)
{
    size_t at = 0;
    for (; at < reader->bytes && line > 1; at++)
        line -= reader->data[at] == '\n';
    while (at < reader->bytes && (reader->data[at] == ' ' || reader->data[at] == '-'))
        at++;
    return at < reader->bytes && reader->data[at] == '\t';
}

static infinicclResult_t explain(const struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    int line = (int)parser->problem_mark.line + 1;
    if (parser->error == YAML_MEMORY_ERROR)
        return iccl_fail_memory();
    if (parser->error == YAML_READER_ERROR)
        return iccl_source_fail(reader->source, line_at(reader, parser->problem_offset),
                                "%s; save the file as UTF-8 text", parser->problem);
    if (tab_indents(reader, line))
        return iccl_source_fail(reader->source, line, "a tab indents this line; use spaces");
    if (strcmp(parser->problem, "did not find expected ',' or '}'") == 0)
        return iccl_source_fail(reader->source, line,
                                "the { of line %zu lacks a comma or its }; inside braces, quote a "
                                "value that has any of []{},",
                                parser->context_mark.line + 1);
    if (parser->context)
        return iccl_source_fail(reader->source, line, "not YAML: %s, %s from line %zu",
                                parser->problem, parser->context, parser->context_mark.line + 1);
    return iccl_source_fail(reader->source, line, "not YAML: %s", parser->problem);
}

static infinicclResult_t advance(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) ? infinicclSuccess : explain(reader);
}

static infinicclResult_t grow(struct reader *reader, size_t bytes)
{
    reader->expanded += bytes;
    if (reader->expanded > ICCL_TREE_EXPANDED_MAX)
        return FAIL_HERE(reader, "aliases expand the file to more than %zu MiB",
                         ICCL_TREE_EXPANDED_MAX / ICCL_MIB);
    return infinicclSuccess;
}

static infinicclResult_t follow_alias(struct reader *reader, const struct iccl_yaml_tree **tree)
{
    struct iccl_nearest nearest = {.word = (const char *)reader->event.data.alias.anchor};
    for (size_t i = reader->anchor_count; i-- > 0;) {
        if (strcmp(reader->anchors[i].name, nearest.word) == 0) {
            *tree = reader->anchors[i].tree;
            return grow(reader, reader->anchors[i].expanded);
        }
    }
    for (size_t i = 0; i < reader->anchor_count; i++)
        iccl_nearest_offer(&nearest, reader->anchors[i].name);
    return FAIL_HERE(reader, "no anchor &%.60s ends before this alias%s%.60s", nearest.word,
                     nearest.best ? "; the nearest is &" : "", nearest.best ? nearest.best : "");
}

static infinicclResult_t read_text(struct reader *reader, struct iccl_yaml_tree *tree)
{
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL"};
    const char *text = (const char *)reader->event.data.scalar.value;
    size_t length = reader->event.data.scalar.length;
    if (length > ICCL_TREE_TEXT_MAX)
        return FAIL_HERE(reader, "a value is longer than %d bytes", ICCL_TREE_TEXT_MAX);
    if (strlen(text) != length)
        return FAIL_HERE(reader, "a value has a NUL character");
    tree->kind = ICCL_TREE_TEXT;
    for (size_t i = 0; i < ICCL_LENGTH(nulls); i++)
        if (reader->event.data.scalar.plain_implicit && strcmp(text, nulls[i]) == 0)
            tree->kind = ICCL_TREE_NULL;
    /* The styles | and > end in a line break. */
    while (length && text[length - 1] == '\n')
        length--;
    tree->text = iccl_pool_print(&reader->source->pool, "%.*s", (int)length, text);
    return tree->text ? grow(reader, length) : iccl_fail_memory();
}

static struct iccl_tree_item *find(const struct iccl_yaml_tree *mapping, const char *key)
{
    struct iccl_tree_item *item = mapping->first;
    while (item && strcmp(item->key, key) != 0)
        item = item->next;
    return item;
}

/* `*end` is where the next item goes. */
static infinicclResult_t append(struct reader *reader, struct iccl_yaml_tree *tree,
                                struct iccl_tree_item ***end, struct iccl_tree_item item)
{
    if (item.key && tree->count == ICCL_TREE_KEYS_MAX)
        return iccl_source_fail(reader->source, item.line, "a mapping has more than %d keys",
                                ICCL_TREE_KEYS_MAX);
    struct iccl_tree_item *copy = iccl_pool_take(&reader->source->pool, sizeof *copy);
    if (!copy)
        return iccl_fail_memory();
    *copy = (struct iccl_tree_item){item.key, item.line, item.value, NULL};
    **end = copy;
    *end = &copy->next;
    tree->count++;
    return infinicclSuccess;
}

static infinicclResult_t merge_one(struct reader *reader, struct iccl_yaml_tree *mapping,
                                   struct iccl_tree_item ***end, const struct iccl_yaml_tree *from)
{
    if (from->kind != ICCL_TREE_MAPPING)
        return iccl_source_fail(reader->source, from->line,
                                "<< takes a mapping or a list of them, as in '<<: *defaults'");
    for (const struct iccl_tree_item *item = from->first; item; item = item->next)
        if (!find(mapping, item->key))
            ICCL_TRY(append(reader, mapping, end, *item));
    return infinicclSuccess;
}

/* Merged keys take the place of <<, since a variable may refer to those before it. */
static infinicclResult_t merge(struct reader *reader, struct iccl_yaml_tree *mapping)
{
    struct iccl_tree_item **place = &mapping->first;
    /* NOLINTNEXTLINE(*NonNullParamChecker): a mapping's items have keys */
    while (*place && strcmp((*place)->key, "<<") != 0)
        place = &(*place)->next;
    if (!*place)
        return infinicclSuccess;
    struct iccl_tree_item *marker = *place, **end = place;
    while (*end)
        end = &(*end)->next;
    struct iccl_tree_item **merged = end;
    mapping->count--;
    if (marker->value->kind != ICCL_TREE_LIST)
        ICCL_TRY(merge_one(reader, mapping, &end, marker->value));
    else
        for (const struct iccl_tree_item *item = marker->value->first; item; item = item->next)
            ICCL_TRY(merge_one(reader, mapping, &end, item->value));
    struct iccl_tree_item *first = *merged;
    *merged = NULL;
    if (first)
        *end = marker->next;
    *place = first ? first : marker->next;
    return infinicclSuccess;
}

static infinicclResult_t read_tree(struct reader *reader, int depth,
                                   const struct iccl_yaml_tree **tree);

static infinicclResult_t read_key(struct reader *reader, int depth,
                                  const struct iccl_yaml_tree *mapping, struct iccl_tree_item *item)
{
    const struct iccl_yaml_tree *key;
    ICCL_TRY(read_tree(reader, depth, &key));
    if (key->kind != ICCL_TREE_TEXT)
        return iccl_source_fail(reader->source, item->line, "a key must be a word");
    const struct iccl_tree_item *earlier = find(mapping, key->text);
    if (earlier)
        return iccl_source_fail(reader->source, item->line, "'%.60s' is already on line %d",
                                key->text, earlier->line);
    item->key = key->text;
    return advance(reader);
}

static infinicclResult_t read_items(struct reader *reader, int depth, struct iccl_yaml_tree *tree)
{
    if (depth > ICCL_TREE_DEPTH_MAX)
        return FAIL_HERE(reader, "the file nests more than %d levels", ICCL_TREE_DEPTH_MAX);
    for (struct iccl_tree_item **end = &tree->first;;) {
        ICCL_TRY(advance(reader));
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return infinicclSuccess;
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return merge(reader, tree);
        struct iccl_tree_item item = {.line = line_now(reader)};
        if (tree->kind == ICCL_TREE_MAPPING)
            ICCL_TRY(read_key(reader, depth, tree, &item));
        ICCL_TRY(read_tree(reader, depth, &item.value));
        ICCL_TRY(append(reader, tree, &end, item));
    }
}

/* Reads from the current event to the last one of that value. */
static infinicclResult_t read_tree(struct reader *reader, int depth,
                                   const struct iccl_yaml_tree **tree)
{
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT)
        return follow_alias(reader, tree);
    bool text = event->type == YAML_SCALAR_EVENT, list = event->type == YAML_SEQUENCE_START_EVENT;
    const yaml_char_t *name = text   ? event->data.scalar.anchor
                              : list ? event->data.sequence_start.anchor
                                     : event->data.mapping_start.anchor;
    struct iccl_yaml_tree *made = iccl_pool_take(&reader->source->pool, sizeof *made);
    struct anchor anchor = {.tree = made, .expanded = reader->expanded};
    if (!made || (name && !(anchor.name = iccl_pool_print(&reader->source->pool, "%s", name))))
        return iccl_fail_memory();
    *made = (struct iccl_yaml_tree){.kind = list ? ICCL_TREE_LIST : ICCL_TREE_MAPPING,
                                    .line = line_now(reader),
                                    .anchored = name != NULL,
                                    .text = ""};
    *tree = made;
    ICCL_TRY(grow(reader, 1));
    ICCL_TRY(text ? read_text(reader, made) : read_items(reader, depth + 1, made));
    if (!anchor.name)
        return infinicclSuccess;
    /* Only now, so that no value can hold itself. */
    if (reader->anchor_count == ICCL_TREE_ANCHORS_MAX)
        return FAIL_HERE(reader, "the file has more than %d anchors", ICCL_TREE_ANCHORS_MAX);
    anchor.expanded = reader->expanded - anchor.expanded;
    reader->anchors[reader->anchor_count++] = anchor;
    return infinicclSuccess;
}

static infinicclResult_t read_stream(struct reader *reader, const struct iccl_yaml_tree **root)
{
    static const struct iccl_yaml_tree empty = {.kind = ICCL_TREE_NULL, .line = 1, .text = ""};
    *root = &empty;
    for (;;) {
        ICCL_TRY(advance(reader));
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return infinicclSuccess;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        int line = line_now(reader);
        const struct iccl_yaml_tree *document;
        ICCL_TRY(advance(reader));
        ICCL_TRY(read_tree(reader, 0, &document));
        if (document->kind == ICCL_TREE_NULL)
            continue;
        if (*root != &empty)
            return iccl_source_fail(reader->source, line, "a second document starts; keep one");
        *root = document;
    }
}

infinicclResult_t iccl_tree_parse(struct iccl_source *source, const char *data, size_t bytes,
                                  const struct iccl_yaml_tree **root)
{
    if (bytes > ICCL_TREE_FILE_MAX)
        return iccl_fail(infinicclInvalidArgument, "%s: the file is larger than %zu MiB",
                         source->path, ICCL_TREE_FILE_MAX / ICCL_MIB);
    struct reader reader = {.source = source, .data = data, .bytes = bytes};
    if (!yaml_parser_initialize(&reader.parser))
        return iccl_fail_memory();
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)data, bytes);
    infinicclResult_t result = read_stream(&reader, root);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return result;
}

infinicclResult_t iccl_tree_read(struct iccl_source *source, const struct iccl_yaml_tree **root)
{
    char *data = malloc(ICCL_TREE_FILE_MAX + 1);
    FILE *file = data ? fopen(source->path, "re") : NULL;
    size_t bytes = file ? fread(data, 1, ICCL_TREE_FILE_MAX + 1, file) : 0;
    infinicclResult_t result =
        !file || ferror(file) ? iccl_fail(infinicclSystemError, "cannot read %s: %m", source->path)
                              : iccl_tree_parse(source, data, bytes, root);
    if (file)
        fclose(file);
    free(data);
    return result;
}
