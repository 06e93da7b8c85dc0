#include "userspace/profile/dispatch.h"

#include "base/memory.h"

#include <ctype.h>
#include <string.h>

#define INSTANCE "{instance "

/*
 * The user's own classes are not looked for: a program may choose among their instances as it runs, and then no
 * compiler could remove the lookups. A module is without the "Internal." that GHC 9.10 adds.
 */
static const struct {
    const char *module;
    char name[16];
    const char *methods;
} classes[] = {
    {"GHC.Base", "Monad", ">>= >> return"},
    {"GHC.Base", "Applicative", "pure <*> *> <* liftA2"},
    {"GHC.Base", "Functor", "fmap <$"},
    {"GHC.Base", "Alternative", "empty <|>"},
    {"GHC.Base", "Semigroup", "<>"},
    {"GHC.Base", "Monoid", "mempty mappend"},
    {"GHC.Classes", "Eq", "== /="},
    {"GHC.Classes", "Ord", "compare < <= > >= max min"},
    {"GHC.Num", "Num", "+ - * negate abs signum fromInteger"},
    {"GHC.Real", "Integral", "quot rem div mod quotRem divMod toInteger"},
    {"GHC.Real", "Fractional", "/ recip fromRational"},
    {"GHC.Real", "RealFrac", "properFraction truncate round ceiling floor"},
    {"GHC.Float", "Floating", "pi exp log sqrt ** sin cos tan atan tanh"},
    {"GHC.Enum", "Enum", "succ pred toEnum fromEnum enumFrom enumFromTo enumFromThenTo"},
    {"GHC.Bits", "Bits", ".&. .|. xor complement shiftL shiftR unsafeShiftL unsafeShiftR testBit popCount"},
    {"Data.Bits", "Bits", ".&. .|. xor complement shiftL shiftR unsafeShiftL unsafeShiftR testBit popCount"},
    {"GHC.Ix", "Ix", "index unsafeIndex inRange"},
    {"Data.Array.Base", "MArray", "getBounds getNumElements unsafeRead unsafeWrite"},
    {"Data.Array.Base", "IArray", "bounds numElements unsafeAt"},
    {"Data.Vector.Generic.Base", "Vector", "basicLength basicUnsafeIndexM basicUnsafeSlice"},
    {"Data.Vector.Generic.Mutable.Base", "MVector", "basicLength basicUnsafeRead basicUnsafeWrite"},
    {"Control.Monad.Primitive", "PrimMonad", "primitive"},
    {"Control.Monad.IO.Class", "MonadIO", "liftIO"},
    {"Control.Monad.State.Class", "MonadState", "get put state"},
    {"Control.Monad.Reader.Class", "MonadReader", "ask local reader"},
    {"Control.Monad.Writer.Class", "MonadWriter", "tell writer"},
    {"Control.Monad.Error.Class", "MonadError", "throwError catchError"},
};

static bool has_word(const char *words, const char *word, size_t length)
{
    for (size_t own; *words; words += own + (words[own] == ' ')) {
        own = strcspn(words, " ");
        if (own == length && !strncmp(words, word, length))
            return true;
    }
    return false;
}

static bool is_module(const char *module, const char *plain)
{
    static const char internal[] = "GHC.Internal.";
    if (strncmp(module, internal, strlen(internal)) != 0)
        return !strcmp(module, plain);
    return !strcmp(module + strlen(internal), plain + (strncmp(plain, "GHC.", 4) ? 0 : 4));
}

/* What follows the module in a name, or "" if the name is a guess or has none. */
static const char *path_of(const char *text, const char *module)
{
    size_t length = strlen(module);
    return length && !strncmp(text, module, length) && text[length] == '.' ? text + length + 1 : "";
}

static const char *class_of(const struct name *name)
{
    const char *path = path_of(name->function, name->module), *raw = path_of(name->raw, name->module);
    for (size_t i = 0; i < ARRAY_LENGTH(classes); i++) {
        /* $p1Monad picks the first superclass of a Monad. */
        bool superclass = !strncmp(raw, "$p", 2) && isdigit((unsigned char)raw[2]) && !strcmp(raw + 3, classes[i].name);
        if (is_module(name->module, classes[i].module) &&
            (superclass || has_word(classes[i].methods, path, strlen(path))))
            return classes[i].name;
    }
    return NULL;
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

/* The class of a method that is a few instructions where its type is known; or NULL. */
static const char *class_of_small_method(const struct name *name)
{
    static const char types[] = "Int Int8 Int16 Int32 Int64 Word Word8 Word16 Word32 Word64 Double Float Char IO ST "
                                "Identity ReaderT StateT ExceptT WriterT MaybeT RWST";
    const char *instance = strstr(name->function, INSTANCE);
    if (!instance)
        return NULL;
    const char *class_name = instance + strlen(INSTANCE), *end = class_name + strcspn(class_name, "}");
    const char *type = memrchr(class_name, ' ', (size_t)(end - class_name));
    for (size_t i = 0; type && i < ARRAY_LENGTH(classes); i++)
        if (has_word(classes[i].name, class_name, strcspn(class_name, " ")))
            return has_word(types, type + 1, (size_t)(end - type - 1)) ? classes[i].name : NULL;
    return NULL;
}

/* GHC 9.0 inlines most lookups. But nobody passes these methods as values, as they do (+) or max. */
static bool is_only_in_dictionaries(const struct name *name)
{
    const char *path = path_of(name->function, name->module);
    return has_word("fromInteger fromRational >>= >> *>", path, strcspn(path, "{"));
}

static bool is_boxed_arithmetic(const struct name *name)
{
    return (is_module(name->module, "GHC.Float") || is_module(name->module, "GHC.Classes")) &&
           (ends_with(name->function, "Double") || ends_with(name->function, "Float") ||
            ends_with(name->function, "Int"));
}

enum dispatch_part dispatch_part_of(const struct name *name, bool own, const char **class_name)
{
    if (name->kind == NAME_RTS)
        return !strncmp(name->function, "stg_ap_", 7) || !strncmp(name->function, "stg_PAP", 7) ? DISPATCH_OVERHEAD
                                                                                                : DISPATCH_NONE;
    if (name->kind != NAME_HASKELL)
        return DISPATCH_NONE;
    if ((*class_name = class_of(name)))
        return DISPATCH_LOOKUP;
    if ((*class_name = class_of_small_method(name)))
        return is_only_in_dictionaries(name) ? DISPATCH_LOOKUP : DISPATCH_OVERHEAD;
    if (is_boxed_arithmetic(name) || !strcmp(name->package, "transformers") || !strcmp(name->package, "mtl"))
        return DISPATCH_OVERHEAD;
    return own ? DISPATCH_OWN : DISPATCH_LIBRARY;
}
