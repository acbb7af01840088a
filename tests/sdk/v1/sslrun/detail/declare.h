/* How SSLRUN_HOOK expands in C. hook.h says how to use it.
 *
 * The author's list is applied once per pass, and a pass is a family of macros with one member per kind of entry. */
#ifndef SSLRUN_DETAIL_DECLARE_H
#define SSLRUN_DETAIL_DECLARE_H

#include <string.h>

/* clang-format off */

/* Each type is: its name in the manifest, its C type, its tag, and its member of sslrun_value. */
#define SSLRUN__T_bool            "bool",            bool,                 SSLRUN_BOOL,           boolean
#define SSLRUN__T__Bool           SSLRUN__T_bool /* before C23, bool is a macro */
#define SSLRUN__T_i64             "i64",             int64_t,              SSLRUN_I64,            i64
#define SSLRUN__T_f64             "f64",             double,               SSLRUN_F64,            f64
#define SSLRUN__T_str             "str",             const char*,          SSLRUN_STR,            str
#define SSLRUN__T_bytes           "bytes",           sslrun_bytes,         SSLRUN_BYTES,          bytes
#define SSLRUN__T_list            "list",            sslrun_list,          SSLRUN_LIST,           list
#define SSLRUN__T_handle          "handle",          const sslrun_handle*, SSLRUN_HANDLE,         handle
#define SSLRUN__T_tensor          "tensor",          const sslrun_tensor*, SSLRUN_TENSOR,         tensor
#define SSLRUN__T_mutable_tensor  "mutable_tensor",  const sslrun_tensor*, SSLRUN_MUTABLE_TENSOR, tensor
#define SSLRUN__T_none            "none",            void,                 SSLRUN_NONE,           i64
#define SSLRUN__T_path            "path",            const char*,          SSLRUN_STR,            str
#define SSLRUN__T_secret          "secret",          const char*,          SSLRUN_STR,            str
#define SSLRUN__T_i64_list        "i64_list",        sslrun_list,          SSLRUN_LIST,           list
#define SSLRUN__T_f64_list        "f64_list",        sslrun_list,          SSLRUN_LIST,           list
#define SSLRUN__T_str_list        "str_list",        sslrun_list,          SSLRUN_LIST,           list
#define SSLRUN__T_path_list       "path_list",       sslrun_list,          SSLRUN_LIST,           list
#define SSLRUN__T_reads           "reads",           const sslrun_handle*, SSLRUN_HANDLE,         handle
#define SSLRUN__T_writes          "writes",          const sslrun_handle*, SSLRUN_HANDLE,         handle
#define SSLRUN__T_knob            "knob",            const sslrun_handle*, SSLRUN_HANDLE,         handle
#define SSLRUN__T_tensors         "tensors",         const sslrun_handle*, SSLRUN_HANDLE,         handle
#define SSLRUN__T_mutable_tensors "mutable_tensors", const sslrun_handle*, SSLRUN_HANDLE,         handle
#define SSLRUN__T_copies          "copies",          const sslrun_handle*, SSLRUN_HANDLE,         handle

#define SSLRUN__APPLY(macro, ...) macro(__VA_ARGS__)
#define SSLRUN__PICK(macro, ...) macro(__VA_ARGS__)
#define SSLRUN__1ST(a, b, c, d) a
#define SSLRUN__2ND(a, b, c, d) b
#define SSLRUN__3RD(a, b, c, d) c
#define SSLRUN__4TH(a, b, c, d) d
#define SSLRUN__NAME(type) SSLRUN__PICK(SSLRUN__1ST, SSLRUN__T_##type)
#define SSLRUN__CTYPE(type) SSLRUN__PICK(SSLRUN__2ND, SSLRUN__T_##type)
#define SSLRUN__TAG(type) SSLRUN__PICK(SSLRUN__3RD, SSLRUN__T_##type)
#define SSLRUN__AS(type) as.SSLRUN__PICK(SSLRUN__4TH, SSLRUN__T_##type)

/* SSLRUN__UNLESS_NONE(type, ...) is the rest, unless the type is `none` or is left out, as in "()". */
#define SSLRUN__IS_NONE_ ~, SSLRUN__DROP
#define SSLRUN__IS_NONE_none ~, SSLRUN__DROP
#define SSLRUN__DROP(...)
#define SSLRUN__KEEP(...) __VA_ARGS__
#define SSLRUN__SECOND(a, b, ...) b
#define SSLRUN__CHOOSE(...) SSLRUN__SECOND(__VA_ARGS__, SSLRUN__KEEP, ~)
#define SSLRUN__UNLESS_NONE(type, ...) SSLRUN__CHOOSE(SSLRUN__IS_NONE_##type)(__VA_ARGS__)

/* SSLRUN__EACH(macro, (a, b)) is macro(a, 0) macro(b, 1). */
#define SSLRUN__T_ "", void, 0, i64
#define SSLRUN__SPREAD(...) __VA_ARGS__, , , , , ~
#define SSLRUN__EACH(macro, types) SSLRUN__EACH_(macro, SSLRUN__SPREAD types)
#define SSLRUN__EACH_(...) SSLRUN__EACH__(__VA_ARGS__)
#define SSLRUN__EACH__(macro, a, b, c, d, e, ...) macro(a, 0) macro(b, 1) macro(c, 2) macro(d, 3) \
  SSLRUN__UNLESS_NONE(e, sslrun_a_method_has_at_most_four_arguments)
#define SSLRUN__COMMA_0 ""
#define SSLRUN__COMMA_1 ", "
#define SSLRUN__COMMA_2 ", "
#define SSLRUN__COMMA_3 ", "
#define SSLRUN__SPELL(t, i) SSLRUN__UNLESS_NONE(t, SSLRUN__COMMA_##i SSLRUN__NAME(t))
#define SSLRUN__PARAMETER(t, i) SSLRUN__UNLESS_NONE(t, , SSLRUN__CTYPE(t) a##i)
#define SSLRUN__UNNAMED(t, i) SSLRUN__UNLESS_NONE(t, , SSLRUN__CTYPE(t))
#define SSLRUN__PACK(t, i) SSLRUN__UNLESS_NONE(t, args[count].type = SSLRUN__TAG(t); args[count++].SSLRUN__AS(t) = a##i;)
#define SSLRUN__UNPACK(t, i) SSLRUN__UNLESS_NONE(t, , call->args[i].SSLRUN__AS(t))

#define SSLRUN__REPLY(t)                                                           \
  static inline int32_t sslrun_reply_##t(sslrun_call* call, SSLRUN__CTYPE(t) value) { \
    sslrun_value result;                                                           \
    result.type = SSLRUN__TAG(t);                                                  \
    result.SSLRUN__AS(t) = value;                                                  \
    return call->reply(call, &result);                                             \
  }
SSLRUN__REPLY(bool) SSLRUN__REPLY(i64) SSLRUN__REPLY(f64) SSLRUN__REPLY(str) SSLRUN__REPLY(bytes) SSLRUN__REPLY(list)
SSLRUN__REPLY(handle) SSLRUN__REPLY(tensor) SSLRUN__REPLY(mutable_tensor)

#define SSLRUN__EVENT(name) sslrun_known_event_##name,
enum { SSLRUN_EVENTS(SSLRUN__EVENT) };

/* Each kind of entry is its share of five passes: the manifest's text, Self's members, the body of create, the
 * functions and prototypes, and the exports. Parentheses keep their commas together. */
#define SSLRUN__ONLY_TEXT(text) (text "\0"), (), (), (), ()
#define SSLRUN__K_FIELD(text) SSLRUN__ONLY_TEXT(text)
#define SSLRUN__K_MIN(text) SSLRUN__ONLY_TEXT(".min=" text)
#define SSLRUN__K_MAX(text) SSLRUN__ONLY_TEXT(".max=" text)
#define SSLRUN__K_CHOICES(text) SSLRUN__ONLY_TEXT(".choices=" text)
#define SSLRUN__K_REQUIRED(text) SSLRUN__ONLY_TEXT(".required=" text)
#define SSLRUN__K_RARE(text) SSLRUN__ONLY_TEXT(".rare=" text)
#define SSLRUN__K_BEFORE(text) SSLRUN__ONLY_TEXT("before=" text)
#define SSLRUN__K_AFTER(text) SSLRUN__ONLY_TEXT("after=" text)
#define SSLRUN__K_EXTERNAL(text) SSLRUN__ONLY_TEXT("external=" text)
#define SSLRUN__K_MEMBER(Type, name) (), (Type name;), (), (), ()

#define SSLRUN__K_OPTION(type, name, fallback, help)                                           \
  ("option=" #name "\0.type=" SSLRUN__NAME(type) "\0.default=" fallback "\0.help=" help "\0"), \
  (SSLRUN__CTYPE(type) name;), (self->name = (link++)->SSLRUN__AS(type);), (), ()

#define SSLRUN__SIGNATURE(types, result) "(" SSLRUN__EACH(SSLRUN__SPELL, types) ") -> " SSLRUN__NAME(result) "\0"

#define SSLRUN__IMPORT(prefix, name, types, result)                                                           \
  (prefix #name SSLRUN__SIGNATURE(types, result)),                                                            \
  (const sslrun_handle* name;), (self->name = (link++)->as.handle;),                                          \
  (__attribute__((unused)) static int32_t call_##name(Self* self SSLRUN__EACH(SSLRUN__PARAMETER, types)       \
                                                      SSLRUN__UNLESS_NONE(result, , SSLRUN__CTYPE(result)* out)) { \
    sslrun_value args[4] = {{0}}, answer;                                                                     \
    size_t count = 0;                                                                                         \
    SSLRUN__EACH(SSLRUN__PACK, types)                                                                         \
    if (!self->name || self->name->invoke(self->name, args, count, &answer) != SSLRUN_OK) return SSLRUN_ERROR; \
    SSLRUN__UNLESS_NONE(result, if (out) *out = answer.SSLRUN__AS(result);)                                   \
    return SSLRUN_OK;                                                                                         \
  }), ()
#define SSLRUN__K_REQUIRES(name, types, result) SSLRUN__IMPORT("requires=", name, types, result)
#define SSLRUN__K_OPTIONAL(name, types, result) SSLRUN__IMPORT("optional=", name, types, result)
#define SSLRUN__K_HOST(name) SSLRUN__SERVICE(name, SSLRUN_HOST_##name)
#define SSLRUN__SERVICE(name, ...) SSLRUN__IMPORT("requires=host.", name, __VA_ARGS__)

/* A static function that is never defined is only a warning, but an alias to one is an error. Clang names the function
 * only in the warning, which it gives only if the call comes before the alias. */
#ifdef __clang__
#pragma clang diagnostic error "-Wundefined-internal"
#endif
#define SSLRUN__WRITTEN(name, types)                                                          \
  static int32_t name(Self*, sslrun_call* SSLRUN__EACH(SSLRUN__UNNAMED, types));              \
  static int32_t sslrun__##name(void* self, sslrun_call* call) {                              \
    return name((Self*)self, call SSLRUN__EACH(SSLRUN__UNPACK, types));                       \
  }                                                                                           \
  static __typeof__(name) declared_but_not_written_##name __attribute__((alias(#name), unused));
#define SSLRUN__K_ON(name)                                                                       \
  ("on=" #name "\0"), (), ((void)sslrun_known_event_##name;), (SSLRUN__WRITTEN(name, ())), ({#name, sslrun__##name},)
#define SSLRUN__K_PROVIDES(name, types, result)                                                  \
  ("provides=" #name SSLRUN__SIGNATURE(types, result)), (), (), (SSLRUN__WRITTEN(name, types)), ({#name, sslrun__##name},)

#define SSLRUN__K_CUSTOM_STATE(version, oldest)                                  \
  ("state=" #version "\0.oldest=" #oldest "\0"), (), (),                         \
  (SSLRUN__WRITTEN(save_state, ()) SSLRUN__WRITTEN(load_state, (i64, bytes))), ()
#define SSLRUN__K_STATE(version, Type)                                           \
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

#define SSLRUN__OPEN(...) __VA_ARGS__
#define SSLRUN__TEXT_(a, b, c, d, e) SSLRUN__OPEN a
#define SSLRUN__MEMBERS_(a, b, c, d, e) SSLRUN__OPEN b
#define SSLRUN__LINKS_(a, b, c, d, e) SSLRUN__OPEN c
#define SSLRUN__FUNCTIONS_(a, b, c, d, e) SSLRUN__OPEN d
#define SSLRUN__EXPORTS_(a, b, c, d, e) SSLRUN__OPEN e
#define SSLRUN__TEXT(kind, ...) SSLRUN__APPLY(SSLRUN__TEXT_, SSLRUN__K_##kind(__VA_ARGS__))
#define SSLRUN__MEMBERS(kind, ...) SSLRUN__APPLY(SSLRUN__MEMBERS_, SSLRUN__K_##kind(__VA_ARGS__))
#define SSLRUN__LINKS(kind, ...) SSLRUN__APPLY(SSLRUN__LINKS_, SSLRUN__K_##kind(__VA_ARGS__))
#define SSLRUN__FUNCTIONS(kind, ...) SSLRUN__APPLY(SSLRUN__FUNCTIONS_, SSLRUN__K_##kind(__VA_ARGS__))
#define SSLRUN__EXPORTS(kind, ...) SSLRUN__APPLY(SSLRUN__EXPORTS_, SSLRUN__K_##kind(__VA_ARGS__))

/* A sixth pass, which only the two kinds of state take part in: the end of the table. */
#define SSLRUN__HAS_STATE_STATE ~, SSLRUN__KEEP
#define SSLRUN__HAS_STATE_CUSTOM_STATE ~, SSLRUN__KEEP
#define SSLRUN__IF_STATE(...) SSLRUN__SECOND(__VA_ARGS__, SSLRUN__DROP, ~)
#define SSLRUN__STATE(kind, ...) \
  SSLRUN__IF_STATE(SSLRUN__HAS_STATE_##kind)(.save_state = sslrun__save_state, .load_state = sslrun__load_state,)

#include <sslrun/detail/note.h>

#define SSLRUN__MANIFEST(LIST, name, version, about) \
  "abi=" SSLRUN__ABI_TEXT "\0name=" name "\0version=" version "\0about=" about "\0" LIST(SSLRUN__TEXT)

#define SSLRUN_HOOK(LIST, name, version, about)                                                               \
  typedef struct Self { char sslrun__never_empty; LIST(SSLRUN__MEMBERS) } Self;                               \
  LIST(SSLRUN__FUNCTIONS)                                                                                     \
  static int32_t sslrun__create(void* memory, sslrun_call* call) {                                            \
    Self* self = (Self*)memory;                                                                               \
    const sslrun_value* link = call->args;                                                                    \
    LIST(SSLRUN__LINKS)                                                                                       \
    return (void)self, (void)link, SSLRUN_OK;                                                                 \
  }                                                                                                           \
  static int32_t sslrun__destroy(void* self, sslrun_call* call) { return (void)self, (void)call, SSLRUN_OK; } \
  SSLRUN__NOTE static const struct {                                                                          \
    sslrun_note_header header;                                                                                \
    char text[SSLRUN__PADDED(sizeof(SSLRUN__MANIFEST(LIST, name, version, about)))];                          \
  } sslrun__note = {SSLRUN__NOTE_HEADER(sizeof(sslrun__note.text)), SSLRUN__MANIFEST(LIST, name, version, about)}; \
  const sslrun_hook* sslrun_hook_entry(void) {                                                                \
    static const sslrun_export exports[] = {LIST(SSLRUN__EXPORTS){NULL, NULL}};                               \
    static const sslrun_hook hook = {                                                                         \
        .size = sizeof(sslrun_hook), .abi = SSLRUN_ABI_VERSION,                                               \
        .manifest = {sslrun__note.text, sizeof(sslrun__note.text)}, .self_size = sizeof(Self),                \
        .create = sslrun__create, .destroy = sslrun__destroy,                                                 \
        .exports = exports, .export_count = sizeof(exports) / sizeof(exports[0]) - 1, LIST(SSLRUN__STATE)};   \
    return &hook;                                                                                             \
  }

/* clang-format on */

#endif
