/* How SSLRUN_HOOK expands in C. hook.h says how to use it.
 *
 * The author's list is applied once per pass, and a pass is a family of macros with one member per kind of entry. */
#ifndef SSLRUN_DETAIL_DECLARE_H
#define SSLRUN_DETAIL_DECLARE_H

#include <string.h>

/* clang-format off */

/* Each type is: its name in the manifest, its C type, its tag, and its member of sslrun_value. */
#define SSLRUN_P_T_bool            "bool",            bool,                 SSLRUN_BOOL,           boolean
#define SSLRUN_P_T__Bool           SSLRUN_P_T_bool /* before C23, bool is a macro */
#define SSLRUN_P_T_i64             "i64",             int64_t,              SSLRUN_I64,            i64
#define SSLRUN_P_T_f64             "f64",             double,               SSLRUN_F64,            f64
#define SSLRUN_P_T_str             "str",             const char*,          SSLRUN_STR,            str
#define SSLRUN_P_T_bytes           "bytes",           sslrun_bytes,         SSLRUN_BYTES,          bytes
#define SSLRUN_P_T_list            "list",            sslrun_list,          SSLRUN_LIST,           list
#define SSLRUN_P_T_handle          "handle",          const sslrun_handle*, SSLRUN_HANDLE,         handle
#define SSLRUN_P_T_tensor          "tensor",          const sslrun_tensor*, SSLRUN_TENSOR,         tensor
#define SSLRUN_P_T_mutable_tensor  "mutable_tensor",  const sslrun_tensor*, SSLRUN_MUTABLE_TENSOR, tensor
#define SSLRUN_P_T_none            "none",            void,                 SSLRUN_NONE,           i64
#define SSLRUN_P_T_path            "path",            const char*,          SSLRUN_STR,            str
#define SSLRUN_P_T_secret          "secret",          const char*,          SSLRUN_STR,            str
#define SSLRUN_P_T_i64_list        "i64_list",        sslrun_list,          SSLRUN_LIST,           list
#define SSLRUN_P_T_f64_list        "f64_list",        sslrun_list,          SSLRUN_LIST,           list
#define SSLRUN_P_T_str_list        "str_list",        sslrun_list,          SSLRUN_LIST,           list
#define SSLRUN_P_T_path_list       "path_list",       sslrun_list,          SSLRUN_LIST,           list
#define SSLRUN_P_T_reads           "reads",           const sslrun_handle*, SSLRUN_HANDLE,         handle
#define SSLRUN_P_T_writes          "writes",          const sslrun_handle*, SSLRUN_HANDLE,         handle
#define SSLRUN_P_T_knob            "knob",            const sslrun_handle*, SSLRUN_HANDLE,         handle
#define SSLRUN_P_T_tensors         "tensors",         const sslrun_handle*, SSLRUN_HANDLE,         handle
#define SSLRUN_P_T_mutable_tensors "mutable_tensors", const sslrun_handle*, SSLRUN_HANDLE,         handle
#define SSLRUN_P_T_copies          "copies",          const sslrun_handle*, SSLRUN_HANDLE,         handle
#define SSLRUN_P_T_writes_each     "writes_each",     const sslrun_handle*, SSLRUN_HANDLE,         handle
#define SSLRUN_P_T_parameter       "parameter",       const sslrun_handle*, SSLRUN_HANDLE,         handle
#define SSLRUN_P_T_modules         "modules",         const sslrun_handle*, SSLRUN_HANDLE,         handle

#define SSLRUN_P_APPLY(macro, ...) macro(__VA_ARGS__)
#define SSLRUN_P_PICK(macro, ...) macro(__VA_ARGS__)
#define SSLRUN_P_1ST(a, b, c, d, ...) a
#define SSLRUN_P_2ND(a, b, c, d, ...) b
#define SSLRUN_P_3RD(a, b, c, d, ...) c
#define SSLRUN_P_4TH(a, b, c, d, ...) d
#define SSLRUN_P_CELLS(...) __VA_ARGS__
/* What follows an unknown type's row takes its place, so that the first error names the type. */
#define SSLRUN_P_ROW(part, row, stand_in) SSLRUN_P_PICK(part, SSLRUN_P_CELLS row, stand_in, 0, i64, ~)
#define SSLRUN_P_NAME(type) SSLRUN_P_ROW(SSLRUN_P_1ST, (SSLRUN_P_T_##type), ~)
#define SSLRUN_P_CTYPE(type) SSLRUN_P_ROW(SSLRUN_P_2ND, (SSLRUN_P_T_##type), use_a_type_such_as_f64_i64_or_str_and_not_##type)
#define SSLRUN_P_TAG(type) SSLRUN_P_ROW(SSLRUN_P_3RD, (SSLRUN_P_T_##type), ~)
#define SSLRUN_P_AS(type) as.SSLRUN_P_ROW(SSLRUN_P_4TH, (SSLRUN_P_T_##type), ~)

/* SSLRUN_P_UNLESS_NONE(type, ...) is the rest, unless the type is `none` or is left out, as in "()". */
#define SSLRUN_P_IS_NONE_ ~, SSLRUN_P_DROP
#define SSLRUN_P_IS_NONE_none ~, SSLRUN_P_DROP
#define SSLRUN_P_DROP(...)
#define SSLRUN_P_KEEP(...) __VA_ARGS__
#define SSLRUN_P_SECOND(a, b, ...) b
#define SSLRUN_P_CHOOSE(...) SSLRUN_P_SECOND(__VA_ARGS__, SSLRUN_P_KEEP, ~)
#define SSLRUN_P_UNLESS_NONE(type, ...) SSLRUN_P_CHOOSE(SSLRUN_P_IS_NONE_##type)(__VA_ARGS__)

/* SSLRUN_P_EACH(macro, (a, b)) is macro(a, 0) macro(b, 1). */
#define SSLRUN_P_T_ "", void, 0, i64
#define SSLRUN_P_SPREAD(...) __VA_ARGS__, , , , , ~
#define SSLRUN_P_EACH(macro, types) SSLRUN_P_EACH_(macro, SSLRUN_P_SPREAD types)
#define SSLRUN_P_EACH_(...) SSLRUN_P_EACH__(__VA_ARGS__)
#define SSLRUN_P_EACH__(macro, a, b, c, d, e, ...) macro(a, 0) macro(b, 1) macro(c, 2) macro(d, 3) \
  SSLRUN_P_UNLESS_NONE(e, sslrun_a_method_has_at_most_four_arguments)
#define SSLRUN_P_COMMA_0 ""
#define SSLRUN_P_COMMA_1 ", "
#define SSLRUN_P_COMMA_2 ", "
#define SSLRUN_P_COMMA_3 ", "
#define SSLRUN_P_SPELL(t, i) SSLRUN_P_UNLESS_NONE(t, SSLRUN_P_COMMA_##i SSLRUN_P_NAME(t))
#define SSLRUN_P_PARAMETER(t, i) SSLRUN_P_UNLESS_NONE(t, , SSLRUN_P_CTYPE(t) a##i)
#define SSLRUN_P_UNNAMED(t, i) SSLRUN_P_UNLESS_NONE(t, , SSLRUN_P_CTYPE(t))
#define SSLRUN_P_PACK(t, i) SSLRUN_P_UNLESS_NONE(t, args[count].type = SSLRUN_P_TAG(t); args[count++].SSLRUN_P_AS(t) = a##i;)
#define SSLRUN_P_UNPACK(t, i) SSLRUN_P_UNLESS_NONE(t, , call->args[i].SSLRUN_P_AS(t))

#define SSLRUN_P_REPLY(t)                                                           \
  static inline int32_t sslrun_reply_##t(sslrun_call* call, SSLRUN_P_CTYPE(t) value) { \
    sslrun_value result;                                                           \
    result.type = SSLRUN_P_TAG(t);                                                  \
    result.SSLRUN_P_AS(t) = value;                                                  \
    return call->reply(call, &result);                                             \
  }
SSLRUN_P_REPLY(bool) SSLRUN_P_REPLY(i64) SSLRUN_P_REPLY(f64) SSLRUN_P_REPLY(str) SSLRUN_P_REPLY(bytes) SSLRUN_P_REPLY(list)
SSLRUN_P_REPLY(handle) SSLRUN_P_REPLY(tensor) SSLRUN_P_REPLY(mutable_tensor)

#define SSLRUN_P_EVENT(name) sslrun_known_event_##name,
enum { SSLRUN_EVENTS(SSLRUN_P_EVENT) };

/* Each kind of entry is its share of five passes: the manifest's text, Self's members, the body of create, the
 * functions and prototypes, and the exports. Parentheses keep their commas together. */
#define SSLRUN_P_ONLY_TEXT(text) (text "\0"), (), (), (), ()
#define SSLRUN_P_K_FIELD(text) SSLRUN_P_ONLY_TEXT(text)
#define SSLRUN_P_K_MIN(text) SSLRUN_P_ONLY_TEXT(".min=" text)
#define SSLRUN_P_K_MAX(text) SSLRUN_P_ONLY_TEXT(".max=" text)
#define SSLRUN_P_K_CHOICES(text) SSLRUN_P_ONLY_TEXT(".choices=" text)
#define SSLRUN_P_K_REQUIRED(text) SSLRUN_P_ONLY_TEXT(".required=" text)
#define SSLRUN_P_K_RARE(text) SSLRUN_P_ONLY_TEXT(".rare=" text)
#define SSLRUN_P_K_EACH(text) SSLRUN_P_ONLY_TEXT(".each=" text)
#define SSLRUN_P_K_BEFORE(text) SSLRUN_P_ONLY_TEXT("before=" text)
#define SSLRUN_P_K_AFTER(text) SSLRUN_P_ONLY_TEXT("after=" text)
#define SSLRUN_P_K_OUTPUT(text) SSLRUN_P_ONLY_TEXT("output=" text)
#define SSLRUN_P_K_RANKS(text) SSLRUN_P_ONLY_TEXT("ranks=" text)
#define SSLRUN_P_K_DEVICES(text) SSLRUN_P_ONLY_TEXT("devices=" text)
#define SSLRUN_P_K_EXTERNAL(text) SSLRUN_P_ONLY_TEXT("external=" text)
#define SSLRUN_P_K_MEMBER(Type, name) (), (Type name;), (), (), ()

#define SSLRUN_P_K_OPTION(type, name, fallback, help)                                           \
  ("option=" #name "\0.type=" SSLRUN_P_NAME(type) "\0.default=" fallback "\0.help=" help "\0"), \
  (SSLRUN_P_CTYPE(type) name;), (self->name = (link++)->SSLRUN_P_AS(type);), (), ()

#define SSLRUN_P_SIGNATURE(types, result) "(" SSLRUN_P_EACH(SSLRUN_P_SPELL, types) ") -> " SSLRUN_P_NAME(result) "\0"

#define SSLRUN_P_IMPORT(prefix, name, types, result)                                                           \
  (prefix #name SSLRUN_P_SIGNATURE(types, result)),                                                            \
  (const sslrun_handle* name;), (self->name = (link++)->as.handle;),                                          \
  (__attribute__((unused)) static int32_t call_##name(Self* self SSLRUN_P_EACH(SSLRUN_P_PARAMETER, types)       \
                                                      SSLRUN_P_UNLESS_NONE(result, , SSLRUN_P_CTYPE(result)* out)) { \
    sslrun_value args[4] = {{0}}, answer;                                                                     \
    size_t count = 0;                                                                                         \
    SSLRUN_P_EACH(SSLRUN_P_PACK, types)                                                                         \
    if (!self->name || self->name->invoke(self->name, args, count, &answer) != SSLRUN_OK) return SSLRUN_ERROR; \
    SSLRUN_P_UNLESS_NONE(result, if (out) *out = answer.SSLRUN_P_AS(result);)                                   \
    return SSLRUN_OK;                                                                                         \
  }), ()
#define SSLRUN_P_K_REQUIRES(name, types, result) SSLRUN_P_IMPORT("requires=", name, types, result)
#define SSLRUN_P_K_OPTIONAL(name, types, result) SSLRUN_P_IMPORT("optional=", name, types, result)
/* A known service is two arguments, and an unknown one is one. */
#define SSLRUN_P_K_HOST(name) SSLRUN_P_SERVICE(name, SSLRUN_HOST_##name)
#define SSLRUN_P_SERVICE(name, ...) SSLRUN_P_3RD(__VA_ARGS__, SSLRUN_P_KNOWN, SSLRUN_P_UNKNOWN, ~, ~)(name, __VA_ARGS__)
#define SSLRUN_P_KNOWN(name, types, result) SSLRUN_P_IMPORT("requires=host.", name, types, result)
#define SSLRUN_P_UNKNOWN(name, ...) (), (the_host_has_no_service_##name name;), (), (), ()

/* A static function that is never defined is only a warning, but an alias to one is an error. Clang names the function
 * only in the warning, which it gives only if the call comes before the alias. */
#ifdef __clang__
#pragma clang diagnostic error "-Wundefined-internal"
#endif
#define SSLRUN_P_WRITTEN(name, types)                                                          \
  static int32_t name(Self*, sslrun_call* SSLRUN_P_EACH(SSLRUN_P_UNNAMED, types));              \
  static int32_t sslrun__##name(void* self, sslrun_call* call) {                              \
    return name((Self*)self, call SSLRUN_P_EACH(SSLRUN_P_UNPACK, types));                       \
  }                                                                                           \
  static __typeof__(name) declared_but_not_written_##name __attribute__((alias(#name), unused));
#define SSLRUN_P_K_ON(name)                                                                       \
  ("on=" #name "\0"), (), ((void)sslrun_known_event_##name;), (SSLRUN_P_WRITTEN(name, ())), ({#name, sslrun__##name},)
#define SSLRUN_P_K_PROVIDES(name, types, result)                                                  \
  ("provides=" #name SSLRUN_P_SIGNATURE(types, result)), (), (), (SSLRUN_P_WRITTEN(name, types)), ({#name, sslrun__##name},)

#define SSLRUN_P_K_CUSTOM_STATE(version, oldest)                                  \
  ("state=" #version "\0.oldest=" #oldest "\0"), (), (),                         \
  (SSLRUN_P_WRITTEN(save_state, ()) SSLRUN_P_WRITTEN(load_state, (i64, bytes))), ()
#define SSLRUN_P_K_STATE(version, Type)                                           \
  ("state=" #version "\0"), (Type state;), (),                                   \
  (static int32_t sslrun__save_state(void* self, sslrun_call* call) {            \
    return sslrun_reply_bytes(call, (sslrun_bytes){&((Self*)self)->state, sizeof(Type)}); \
  }                                                                              \
  static int32_t sslrun__load_state(void* self, sslrun_call* call) {             \
    const sslrun_bytes saved = call->args[1].as.bytes;                           \
    if (saved.count != sizeof(Type)) return call->fail(call, "the saved state has another size than " #Type); \
    memcpy(&((Self*)self)->state, saved.data, sizeof(Type));                     \
    return SSLRUN_OK;                                                            \
  }), ()

#define SSLRUN_P_OPEN(...) __VA_ARGS__
#define SSLRUN_P_TEXT_(a, b, c, d, e) SSLRUN_P_OPEN a
#define SSLRUN_P_MEMBERS_(a, b, c, d, e) SSLRUN_P_OPEN b
#define SSLRUN_P_LINKS_(a, b, c, d, e) SSLRUN_P_OPEN c
#define SSLRUN_P_FUNCTIONS_(a, b, c, d, e) SSLRUN_P_OPEN d
#define SSLRUN_P_EXPORTS_(a, b, c, d, e) SSLRUN_P_OPEN e
#define SSLRUN_P_TEXT(kind, ...) SSLRUN_P_APPLY(SSLRUN_P_TEXT_, SSLRUN_P_K_##kind(__VA_ARGS__))
#define SSLRUN_P_MEMBERS(kind, ...) SSLRUN_P_APPLY(SSLRUN_P_MEMBERS_, SSLRUN_P_K_##kind(__VA_ARGS__))
#define SSLRUN_P_LINKS(kind, ...) SSLRUN_P_APPLY(SSLRUN_P_LINKS_, SSLRUN_P_K_##kind(__VA_ARGS__))
#define SSLRUN_P_FUNCTIONS(kind, ...) SSLRUN_P_APPLY(SSLRUN_P_FUNCTIONS_, SSLRUN_P_K_##kind(__VA_ARGS__))
#define SSLRUN_P_EXPORTS(kind, ...) SSLRUN_P_APPLY(SSLRUN_P_EXPORTS_, SSLRUN_P_K_##kind(__VA_ARGS__))

/* A sixth pass, which only the two kinds of state take part in: the end of the table. */
#define SSLRUN_P_HAS_STATE_STATE ~, SSLRUN_P_KEEP
#define SSLRUN_P_HAS_STATE_CUSTOM_STATE ~, SSLRUN_P_KEEP
#define SSLRUN_P_IF_STATE(...) SSLRUN_P_SECOND(__VA_ARGS__, SSLRUN_P_DROP, ~)
#define SSLRUN_P_STATE(kind, ...) \
  SSLRUN_P_IF_STATE(SSLRUN_P_HAS_STATE_##kind)(.save_state = sslrun__save_state, .load_state = sslrun__load_state,)

#include <sslrun/detail/note.h>

#define SSLRUN_P_MANIFEST(LIST, name, version, about) \
  "abi=" SSLRUN_P_ABI_TEXT "\0name=" name "\0version=" version "\0about=" about "\0" LIST(SSLRUN_P_TEXT)

#define SSLRUN_HOOK(LIST, name, version, about)                                                               \
  typedef struct Self { char sslrun__never_empty; LIST(SSLRUN_P_MEMBERS) } Self;                               \
  LIST(SSLRUN_P_FUNCTIONS)                                                                                     \
  static int32_t sslrun__create(void* memory, sslrun_call* call) {                                            \
    Self* self = (Self*)memory;                                                                               \
    const sslrun_value* link = call->args;                                                                    \
    LIST(SSLRUN_P_LINKS)                                                                                       \
    return (void)self, (void)link, SSLRUN_OK;                                                                 \
  }                                                                                                           \
  static int32_t sslrun__destroy(void* self, sslrun_call* call) { return (void)self, (void)call, SSLRUN_OK; } \
  SSLRUN_P_NOTE static const struct {                                                                          \
    sslrun_note_header header;                                                                                \
    char text[SSLRUN_P_PADDED(sizeof(SSLRUN_P_MANIFEST(LIST, name, version, about)))];                          \
  } sslrun__note = {SSLRUN_P_NOTE_HEADER(sizeof(sslrun__note.text)), SSLRUN_P_MANIFEST(LIST, name, version, about)}; \
  const sslrun_hook* sslrun_hook_entry(void) {                                                                \
    static const sslrun_export exports[] = {LIST(SSLRUN_P_EXPORTS){NULL, NULL}};                               \
    static const sslrun_hook hook = {                                                                         \
        .size = sizeof(sslrun_hook), .abi = SSLRUN_ABI_VERSION,                                               \
        .manifest = {sslrun__note.text, sizeof(sslrun__note.text)}, .self_size = sizeof(Self),                \
        .create = sslrun__create, .destroy = sslrun__destroy,                                                 \
        .exports = exports, .export_count = sizeof(exports) / sizeof(exports[0]) - 1, LIST(SSLRUN_P_STATE)};   \
    return &hook;                                                                                             \
  }

/* clang-format on */

#endif
