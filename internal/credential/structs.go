package credential

import "reflect"

// MaskFields returns a copy of a result, such as a report, with mask applied to every string in
// its exported fields at any depth. So a field that is added later cannot be forgotten.
func MaskFields[T any](result T, mask func(string) string) T {
	maskValue(reflect.ValueOf(&result).Elem(), mask)
	return result
}

// maskValue alters v, and first copies whatever v shares with the original.
func maskValue(v reflect.Value, mask func(string) string) {
	masked := func(original reflect.Value) reflect.Value {
		duplicate := reflect.New(original.Type()).Elem()
		duplicate.Set(original)
		maskValue(duplicate, mask)
		return duplicate
	}
	switch kind := v.Kind(); {
	case kind == reflect.String:
		v.SetString(mask(v.String()))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				maskValue(v.Field(i), mask)
			}
		}
	case v.IsZero():
	case kind == reflect.Pointer:
		v.Set(masked(v.Elem()).Addr())
	case kind == reflect.Interface:
		v.Set(masked(v.Elem()))
	case kind == reflect.Slice:
		items := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		reflect.Copy(items, v)
		for i := range items.Len() {
			maskValue(items.Index(i), mask)
		}
		v.Set(items)
	case kind == reflect.Map:
		entries := reflect.MakeMap(v.Type())
		for key, value := range v.Seq2() {
			entries.SetMapIndex(key, masked(value))
		}
		v.Set(entries)
	}
}
